/* Shares the ranks out among the team, and makes a player of each thread of this member's. */
#include "analysis/replay/stage.h"

enum {
    UNKNOWN_CLOCK_ERROR_NS = 10000000,
    CLOCK_SLACK_NS = 200000,
    /* Where some rank drops out or falls behind, the others' rounds would be held without end. */
    MOST_ROUNDS_WITH_GAPS = 1 << 16,
};
#define UNSEEN_DRIFT 2e-5

static void on_region(void *context, struct strand *strand, const struct event *event)
{
    struct stage *stage = context;
    struct path *path = &stage->replay->paths.list.items[event->node];
    int64_t useful_ns = event->end_ns - event->start_ns - path->region_mpi_ns;
    uint64_t place = map_get(&stage->rounds_by_function, (uint64_t)path->function);
    path->region_mpi_ns = 0;
    if (place && strand->is_main && path->in_scope && stage->ranks[strand->rank].is_chosen)
        stage->out_of_memory |= !rounds_add(&stage->replay->rounds.items[place - 1], strand->rank,
                                            useful_ns, event->calls);
}

static bool add_rounds(struct stage *stage)
{
    struct replay *replay = stage->replay;
    const struct profile *profile = stage->profile;
    int64_t most = replay->has_gaps ? MOST_ROUNDS_WITH_GAPS : INT64_MAX;
    bool well =
        ARRAY_PUSH(replay->rounds, (struct rounds){-1, (int64_t)profile->ranks.count, most});
    for (size_t i = 0; i < profile->ranked.count && well; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        struct rounds rounds = {function->id, function->ranks_calling,
                                function->fewest_calls < most ? function->fewest_calls : most};
        well = function->kind != FUNCTION_REGION ||
               (ARRAY_PUSH(replay->rounds, rounds) &&
                map_put(&stage->rounds_by_function, (uint64_t)function->id, replay->rounds.count));
    }
    return well;
}

static bool add_memberships(struct stage *stage, int64_t rank, struct rows *rows)
{
    if (!trace_read_rank(stage->profile->trace, TABLE_COMMUNICATORS, rank, rows))
        return false;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t id = trace_communicator_id(rows, i, rank);
        int64_t size = rows->numbers[COMMUNICATORS_size][i];
        struct membership membership = {id ? collectives_join(&stage->collectives, id, size)
                                           : NULL};
        if (!ARRAY_PUSH(stage->ranks[rank].memberships, membership))
            return false;
    }
    return true;
}

static bool add_player(struct stage *stage, const struct thread *thread, int32_t first_path,
                       bool cancels)
{
    const struct profile *profile = stage->profile;
    struct cast_rank *own = &stage->ranks[thread->rank];
    struct player *player = calloc(1, sizeof *player);
    struct history *history = history_make(HISTORY_ENTRIES);
    if (!player || !history || !ARRAY_PUSH(own->players, player)) {
        free(history);
        free(player);
        return trace_out_of_memory(profile->trace);
    }
    int64_t *const *facts = profile->rank_rows.numbers;
    bool pauses = facts[RANKS_paused_ns][thread->rank], sees_start = thread->is_main && !pauses;
    player->strand = (struct strand){
        &stage->replay->paths,
        .first_path = first_path,
        (int32_t)thread->number,
        thread->rank,
        thread->is_main,
        .by_samples =
            thread->is_main && (profile->facts.mode & (MODE_SAMPLE | MODE_TRACE)) == MODE_SAMPLE,
        .has_started = !sees_start,
        &own->shift_ns,
        on_region,
        stage,
        .history = history,
        .now_ns = sees_start ? INT64_MIN / 2 : facts[RANKS_span_start_ns][thread->rank],
        .running = -1,
        .last_call = -1,
        .scouts_all = cancels || pauses};
    events_open(&player->strand.events, profile->trace, thread->rank,
                (size_t)(stage->end_own - stage->first_own));
    events_seek(&player->strand.events, thread);
    return true;
}

static bool add_players(struct stage *stage, int64_t rank, int32_t first_path)
{
    const struct profile *profile = stage->profile;
    const struct paths *paths = &stage->replay->paths;
    bool cancels = false;
    for (size_t i = (size_t)first_path; i < paths->list.count; i++)
        cancels |=
            paths->list.items[i].class == PATH_MPI_WAITING &&
            strcmp(profile->functions[paths->list.items[i].function].name, "MPI_Cancel") == 0;
    thread_list threads = {0};
    bool well = events_list_threads(profile->trace, rank, &threads);
    for (size_t i = 0; i < threads.count && well; i++) {
        const struct thread *thread = &threads.items[i];
        if (thread->events && (thread->operations || thread->is_main))
            well = add_player(stage, thread, first_path, cancels);
    }
    free(threads.items);
    return well;
}

static void describe_rank(struct stage *stage, int64_t rank)
{
    struct cast_rank *own = &stage->ranks[rank];
    own->turn.due_ns = INT64_MIN + 1;
    int64_t *const *facts = stage->profile->rank_rows.numbers,
                   error_ns = facts[RANKS_clock_error_ns][rank];
    own->is_ordered = !(facts[RANKS_shortfalls][rank] & (SHORTFALL_ORDER_LOST | SHORTFALL_DAMAGED));
    own->ends_early = facts[RANKS_state][rank] != RANK_COMPLETE ||
                      facts[RANKS_timeline_end_ns][rank] < facts[RANKS_end_ns][rank];
    stage->replay->has_gaps |= own->ends_early || facts[RANKS_paused_ns][rank] || !own->is_ordered;
    if (facts[RANKS_state][rank] != RANK_MISSING && error_ns) {
        int64_t tolerance_ns =
            error_ns < 0 ? UNKNOWN_CLOCK_ERROR_NS
                         : 2 * error_ns + CLOCK_SLACK_NS +
                               (int64_t)(UNSEEN_DRIFT * (double)facts[RANKS_end_ns][rank]);
        stage->tolerance_ns =
            tolerance_ns > stage->tolerance_ns ? tolerance_ns : stage->tolerance_ns;
    }
}

/* In blocks, since neighbours talk most, of about as many events each. */
static void share_out(struct stage *stage)
{
    const struct trace *trace = stage->profile->trace;
    const struct team *team = stage->post.team;
    const int64_t *events = trace->index[TABLE_TIMELINE];
    double all = (double)(events[stage->rank_count] + stage->rank_count);
    stage->first_own = stage->end_own = stage->ranks;
    for (int64_t rank = 0; rank < stage->rank_count; rank++) {
        double middle = (double)(events[rank] + events[rank + 1] + 2 * rank + 1) / 2;
        int member = stage->ranks[rank].member = (int)(middle / all * team->size);
        stage->first_own += member < team->member;
        stage->end_own += member <= team->member;
    }
    stage->channels.first_rank = stage->first_own - stage->ranks;
    stage->channels.end_rank = stage->end_own - stage->ranks;
    stage->replay->paths.first_activity = 2 * trace->index[TABLE_NODES][stage->channels.first_rank];
}

bool cast_open(struct stage *stage)
{
    const struct profile *profile = stage->profile;
    struct paths *paths = &stage->replay->paths;
    if (!(stage->ranks = calloc((size_t)profile->facts.ranks, sizeof *stage->ranks)))
        return trace_out_of_memory(profile->trace);
    stage->rank_count = profile->facts.ranks;
    for (int64_t rank = 0; rank < stage->rank_count; rank++)
        describe_rank(stage, rank);
    for (size_t i = 0; i < profile->ranks.count; i++)
        stage->ranks[profile->ranks.items[i].rank].is_chosen = true;
    share_out(stage);
    struct rows rows = {0};
    bool well = add_rounds(stage) &&
                (stage->schedule.heap =
                     calloc((size_t)(stage->end_own - stage->first_own) + 1, sizeof(void *)));
    for (int64_t rank = stage->channels.first_rank; rank < stage->channels.end_rank && well;
         rank++) {
        int32_t first_path = (int32_t)paths->list.count;
        well = paths_add_rank(paths, profile, rank) && add_memberships(stage, rank, &rows) &&
               add_players(stage, rank, first_path);
    }
    rows_free(&rows);
    return (well && paths_finish(paths)) || trace_out_of_memory(profile->trace);
}

void cast_end_rank(struct stage *stage, struct cast_rank *rank)
{
    calls_drop_requests(stage, rank);
    /* Only a rank that ends early leaves collectives that the others will still enter. */
    for (size_t i = 0; i < rank->memberships.count && rank->ends_early; i++)
        if (rank->memberships.items[i].place)
            collectives_quit(&stage->collectives, rank->memberships.items[i].place,
                             rank->memberships.items[i].collectives);
}

static void free_player(struct player *player)
{
    for (size_t i = 0; i < player->links.count; i++)
        message_release(player->links.items[i].message);
    strand_close(&player->strand);
    chain_release(player->strand.chain);
    trail_release(player->strand.trail);
    history_release(player->strand.history);
    free(player->links.items);
    free(player);
}

void cast_close(struct stage *stage)
{
    for (struct cast_rank *rank = stage->first_own; rank < stage->end_own; rank++) {
        calls_drop_requests(stage, rank);
        for (size_t i = 0; i < rank->players.count; i++)
            free_player(rank->players.items[i]);
        free(rank->players.items);
        free(rank->memberships.items);
        map_free(&rank->met);
    }
    arrival_release(&stage->ending);
    channels_finish(&stage->channels);
    collectives_finish(&stage->collectives);
    free(stage->schedule.heap);
    free(stage->ranks);
    map_free(&stage->sums_by_path);
    map_free(&stage->rounds_by_function);
}
