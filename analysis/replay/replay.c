#include "analysis/replay/stage.h"

#include <stdlib.h>

enum {
    UNKNOWN_CLOCK_ERROR_NS = 10000000,
    CLOCK_SLACK_NS = 200000,
    RETRIES = 50,
    CALLS_BETWEEN_REPORTS = 1 << 16,
};
#define UNSEEN_DRIFT 2e-5

struct cast {
    struct stage stage;
    ARRAY(struct player *) players;
    struct player **heap; /* the next due first */
    size_t waiting;
    struct map rounds_by_function; /* index */
};

static void on_region(void *context, struct strand *strand, const struct event *event)
{
    struct cast *cast = context;
    struct replay *replay = cast->stage.replay;
    struct path *path = &replay->paths.list.items[event->node];
    int64_t useful_ns = event->end_ns - event->start_ns - path->region_mpi_ns;
    path->region_mpi_ns = 0;
    if (!strand->is_main || !path->in_scope)
        return;
    bool well =
        map_get(&cast->rounds_by_function, (uint64_t)path->function) ||
        (ARRAY_PUSH(
             replay->rounds,
             (struct rounds){path->function,
                             cast->stage.profile->functions[path->function].ranks_calling}) &&
         map_put(&cast->rounds_by_function, (uint64_t)path->function, replay->rounds.count - 1));
    cast->stage.out_of_memory |=
        !well ||
        !rounds_add(
            &replay->rounds.items[map_get(&cast->rounds_by_function, (uint64_t)path->function)],
            strand->rank, useful_ns, event->calls);
}

static bool add_memberships(struct stage *stage, int64_t rank, struct rows *rows)
{
    struct cast_rank *own = &stage->ranks[rank];
    if (!trace_read_rank(stage->profile->trace, TABLE_COMMUNICATORS, rank, rows))
        return false;
    for (size_t i = 0; i < rows->count && !stage->out_of_memory; i++) {
        uint64_t id = (uint64_t)rows->numbers[COMMUNICATORS_id][i];
        /* Each rank's MPI_COMM_SELF, and what is made from it, is its own. */
        bool is_alone = rows->numbers[COMMUNICATORS_size][i] == 1 &&
                        rows->numbers[COMMUNICATORS_kind][i] != COMMUNICATOR_INTER;
        id = is_alone ? hash_add((uint64_t)rank, i) : id;
        struct meeting_place *place = id ? matching_place(&stage->replay->matching, id) : NULL;
        if (place) {
            place->recorded++;
            int64_t size = rows->numbers[COMMUNICATORS_size][i];
            place->members = size > place->recorded             ? size
                             : place->members > place->recorded ? place->members
                                                                : place->recorded;
        }
        stage->out_of_memory |= !ARRAY_PUSH(own->memberships, (struct membership){id, place});
    }
    return true;
}

static void end_rank(struct stage *stage, struct cast_rank *rank)
{
    calls_drop_requests(stage, rank);
    /* Only a rank that ends early leaves collectives that the others will still enter. */
    for (size_t i = 0; i < rank->memberships.count && rank->ends_early; i++)
        if (rank->memberships.items[i].place)
            rank->memberships.items[i].place->recorded--;
}

static bool add_player(struct cast *cast, const struct thread *thread, int32_t first_path,
                       bool cancels)
{
    const struct profile *profile = cast->stage.profile;
    struct cast_rank *own = &cast->stage.ranks[thread->rank];
    struct player *player = calloc(1, sizeof *player);
    if (!player || !ARRAY_PUSH(cast->players, player)) {
        free(player);
        return trace_out_of_memory(profile->trace);
    }
    int64_t *const *facts = profile->rank_rows.numbers;
    bool pauses = facts[RANKS_paused_ns][thread->rank], sees_start = thread->is_main && !pauses;
    player->strand = (struct strand){
        &cast->stage.replay->paths,
        .first_path = first_path,
        (int32_t)thread->number,
        thread->rank,
        thread->is_main,
        .by_samples =
            thread->is_main && (profile->facts.mode & (MODE_SAMPLE | MODE_TRACE)) == MODE_SAMPLE,
        .has_started = !sees_start,
        &own->shift_ns,
        on_region,
        cast,
        .now_ns = sees_start ? INT64_MIN / 2 : facts[RANKS_span_start_ns][thread->rank],
        .running = -1,
        .last_call = -1,
        .scouts_all = cancels || pauses};
    events_open(&player->strand.events, profile->trace, thread->rank, (size_t)profile->facts.ranks);
    events_seek(&player->strand.events, thread);
    own->strands++;
    return true;
}

static bool add_players(struct cast *cast, int64_t rank, int32_t first_path)
{
    const struct profile *profile = cast->stage.profile;
    const struct paths *paths = &cast->stage.replay->paths;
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
            well = add_player(cast, thread, first_path, cancels);
    }
    free(threads.items);
    return well;
}

static bool add_rank(struct cast *cast, int64_t rank, struct rows *rows)
{
    struct stage *stage = &cast->stage;
    struct cast_rank *own = &stage->ranks[rank];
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
    int32_t first_path = (int32_t)stage->replay->paths.list.count;
    bool well = paths_add_rank(&stage->replay->paths, stage->profile, rank) &&
                add_memberships(stage, rank, rows) && add_players(cast, rank, first_path);
    if (!own->strands)
        end_rank(stage, own);
    return well;
}

/* At one moment, calls are entered before others are left. */
static bool comes_before(const struct player *a, const struct player *b)
{
    return a->due_ns != b->due_ns ? a->due_ns < b->due_ns : a->inside < b->inside;
}

static void sift_down(struct cast *cast, size_t place)
{
    struct player **heap = cast->heap, *moved = heap[place];
    for (size_t child; (child = 2 * place + 1) < cast->waiting; place = child) {
        child += child + 1 < cast->waiting && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], moved))
            break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
}

/* False once the player has no more calls. */
static bool advance(struct stage *stage, struct player *player)
{
    struct cast_rank *rank = &stage->ranks[player->strand.rank];
    player->inside = false;
    if (strand_advance(&player->strand)) {
        player->due_ns = player->strand.call.start_ns;
        return true;
    }
    strand_close(&player->strand);
    if (!--rank->strands)
        end_rank(stage, rank);
    return false;
}

static bool step(struct stage *stage, struct player *player)
{
    if (!player->inside) {
        calls_enter(stage, player);
        player->inside = true;
        player->due_ns = player->strand.call.end_ns;
        return true;
    }
    if (!calls_leave(stage, player, player->due_ns)) {
        player->due_ns += stage->tolerance_ns / RETRIES + 1;
        return true;
    }
    stage->replay->events++;
    return advance(stage, player);
}

static void play(struct cast *cast)
{
    struct stage *stage = &cast->stage;
    struct trace *trace = stage->profile->trace;
    for (size_t i = 0; i < cast->players.count; i++)
        if (advance(stage, cast->players.items[i]))
            cast->heap[cast->waiting++] = cast->players.items[i];
    for (size_t i = cast->waiting / 2; i-- > 0;)
        sift_down(cast, i);
    for (int64_t steps = 1; cast->waiting && !trace->failure.text[0] && !stage->out_of_memory &&
                            !stage->replay->matching.out_of_memory;
         steps++) {
        if (!step(stage, cast->heap[0]))
            cast->heap[0] = cast->heap[--cast->waiting];
        sift_down(cast, 0);
        if (!stage->observer->progress || steps % CALLS_BETWEEN_REPORTS)
            continue;
        int64_t left = 0;
        for (size_t i = 0; i < cast->waiting; i++)
            left +=
                cast->heap[i]->strand.events.end_event - cast->heap[i]->strand.events.next_event;
        stage->observer->progress(1 - (double)left / (double)trace->rows[TABLE_TIMELINE]);
    }
}

static void strike(struct cast *cast)
{
    struct stage *stage = &cast->stage;
    const struct strand *last = NULL;
    for (size_t i = 0; i < cast->players.count; i++)
        last = !last || cast->players.items[i]->strand.now_ns > last->now_ns
                   ? &cast->players.items[i]->strand
                   : last;
    if (last && !stage->critical)
        stage->replay->last_arrival =
            (struct moment){last->rank, last->thread, last->now_ns - *last->shift_ns};
    if (last && stage->replay->paths.activities)
        chain_sum(stage->critical ? stage->critical : last->chain, stage->replay->paths.activities);
    chain_release(stage->critical);
    for (size_t i = 0; i < cast->players.count; i++) {
        struct player *player = cast->players.items[i];
        for (size_t l = 0; l < player->links.count; l++)
            matching_release(player->links.items[l].message);
        strand_close(&player->strand);
        chain_release(player->strand.chain);
        free(player->links.items);
    }
    for (int64_t rank = 0; stage->ranks && rank < stage->rank_count; rank++) {
        calls_drop_requests(stage, &stage->ranks[rank]);
        free(stage->ranks[rank].memberships.items);
    }
    matching_finish(&stage->replay->matching);
    for (size_t i = 0; i < stage->replay->rounds.count; i++)
        rounds_finish(&stage->replay->rounds.items[i]);
    for (size_t i = 0; i < cast->players.count; i++)
        free(cast->players.items[i]);
    free(cast->players.items);
    free(cast->heap);
    free(stage->ranks);
    map_free(&stage->sums_by_path);
    map_free(&stage->last_met);
    map_free(&stage->met_before);
    map_free(&cast->rounds_by_function);
}

bool replay_run(struct replay *replay, const struct profile *profile,
                const struct replay_observer *observer)
{
    struct trace *trace = profile->trace;
    int64_t ranks = trace->facts.ranks;
    struct cast cast = {
        {replay, profile, observer, calloc((size_t)ranks, sizeof(struct cast_rank)), ranks}};
    struct rows rows = {0};
    bool well = cast.stage.ranks && ARRAY_PUSH(replay->rounds, (struct rounds){-1, ranks});
    for (int64_t rank = 0; rank < ranks && well; rank++)
        well = add_rank(&cast, rank, &rows);
    rows_free(&rows);
    well = well && paths_finish(&replay->paths) &&
           (cast.heap = calloc(cast.players.count + 1, sizeof(void *)));
    if (well)
        play(&cast);
    well = well && !cast.stage.out_of_memory && !replay->matching.out_of_memory;
    strike(&cast);
    return (well || trace_out_of_memory(trace)) && !trace->failure.text[0];
}

void replay_free(struct replay *replay)
{
    paths_free(&replay->paths);
    free(replay->sums.items);
    free(replay->rounds.items);
}
