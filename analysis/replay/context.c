#include "analysis/replay/context.h"

#include "analysis/replay/idle_shares.h"
#include "analysis/timeline/holes.h"

#include <sys/param.h>

enum {
    /* If a rank drops out or falls behind, the others' rounds would pile up without limit. */
    MOST_ROUNDS_WITH_GAPS = 1 << 16,
};

static bool add_rounds(struct replay_context *context)
{
    struct replay *replay = context->replay;
    const struct profile *profile = context->profile;
    /* Ranks that skip by time lose count of each other's rounds. */
    int64_t most = INT64_MAX;
    if (replay->sample.stretches.count)
        most = 0;
    else if (replay->has_gaps)
        most = MOST_ROUNDS_WITH_GAPS;
    bool well = ARRAY_PUSH(
        replay->rounds,
        (struct rounds){.function = -1, .members = (int64_t)profile->ranks.count, .most = most});
    for (size_t i = 0; i < profile->ranked.count && well; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        struct rounds rounds = {.function = function->id,
                                .members = function->ranks_calling,
                                .most = MIN(function->fewest_calls, most)};
        well = function->kind != FUNCTION_REGION || ARRAY_PUSH(replay->rounds, rounds);
    }
    for (size_t i = 1; i < replay->rounds.count && well; i++)
        well = map_put(&context->rounds_by_function, (uint64_t)replay->rounds.items[i].function,
                       (uintptr_t)&replay->rounds.items[i]);
    return well;
}

static bool add_memberships(struct replay_context *context, int64_t rank, struct rows *rows)
{
    if (!trace_read_rank(context->profile->trace, TABLE_COMMUNICATORS, rank, rows))
        return false;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t id = trace_communicator_id(rows, i, rank);
        int64_t size = 0;
        if (!context->replay->sample.weights)
            size = rows->numbers[COMMUNICATORS_size][i];
        struct membership membership = {
            .comm = id ? collectives_join(&context->collectives, id, size) : NULL,
            .is_inter = rows->numbers[COMMUNICATORS_kind][i] == COMMUNICATOR_INTER};
        if (!ARRAY_PUSH(context->ranks[rank].memberships, membership))
            return false;
    }
    return true;
}

static bool add_location(struct replay_context *context, const struct thread *thread,
                         int32_t first_path)
{
    const struct profile *profile = context->profile;
    struct replay_rank *own = &context->ranks[thread->rank];
    struct location *location = calloc(1, sizeof *location);
    struct history *history = history_make(HISTORY_ENTRIES);
    if (!location || !history || !ARRAY_PUSH(own->locations, location)) {
        free(history);
        free(location);
        return trace_out_of_memory(profile->trace);
    }
    int64_t *const *facts = profile->rank_rows.numbers;
    bool pauses = facts[RANKS_paused_ns][thread->rank];
    bool sees_start = thread->is_main && !pauses;
    location->rank = own;
    if (thread->is_main)
        location->work_in_waits = factors_of_waits(&context->replay->paths.factors, thread->rank);
    static const struct stretch whole = {INT64_MAX, 1};
    const struct stretch *first_stretch = context->replay->sample.stretches.items;
    if (!first_stretch)
        first_stretch = &whole;
    location->cursor = (struct cursor){
        .paths = &context->replay->paths,
        .first_path = first_path,
        .thread = (int32_t)thread->number,
        .rank = thread->rank,
        .is_main = thread->is_main,
        .is_thinned = context->replay->sample.is_thinned,
        .by_samples =
            thread->is_main && (profile->facts.mode & (MODE_SAMPLE | MODE_TRACE)) == MODE_SAMPLE,
        .has_started = !sees_start,
        .shift_ns = &own->shift_ns,
        .rounds_by_function =
            thread->is_main && own->is_chosen ? &context->rounds_by_function : NULL,
        .stretch = first_stretch,
        .clocks = {.from_ns = facts[RANKS_span_start_ns][thread->rank],
                   .until_ns = facts[RANKS_span_end_ns][thread->rank],
                   .scale = 1},
        .history = history,
        .now_ns = sees_start ? INT64_MIN / 2 : facts[RANKS_span_start_ns][thread->rank],
        .running = -1,
        .last_call = -1,
        .looks_ahead_for_all = own->cancels || pauses};
    size_t readers = (size_t)context->replay->sample.ranks;
    if (!readers)
        readers = (size_t)(context->end_own - context->first_own);
    events_open(&location->cursor.events, profile->trace, thread->rank, readers);
    events_seek_with_starter(&location->cursor.events, thread,
                             facts[RANKS_span_end_ns][thread->rank]);
    return true;
}

static bool add_locations(struct replay_context *context, int64_t rank, int32_t first_path)
{
    const struct profile *profile = context->profile;
    const struct paths *paths = &context->replay->paths;
    for (int64_t i = first_path;
         i < first_path + trace_rank_rows(profile->trace, TABLE_NODES, rank); i++)
        context->ranks[rank].cancels |= (paths->list.items[i].traits & TRAIT_CANCELS) != 0;
    thread_list threads = {0};
    bool well = events_list_threads(profile->trace, rank, &threads);
    for (size_t i = 0; i < threads.count && well; i++) {
        if (replay_covers(&threads.items[i]))
            well = add_location(context, &threads.items[i], first_path);
    }
    /* A request whose end another thread has dropped is counted there, and must not be posted. */
    struct replay_rank *own = &context->ranks[rank];
    if (own->locations.count > 1 && trace_rank_rows(profile->trace, TABLE_HOLES, rank))
        FOR_EACH (location, own->locations)
            (*location)->cursor.looks_ahead_for_all = true;
    free(threads.items);
    return well;
}

static void describe_rank(struct replay_context *context, int64_t rank)
{
    struct replay_rank *own = &context->ranks[rank];
    own->task.due_ns = INT64_MIN + 1;
    own->is_ordered = rank_is_ordered(context->profile, rank);
    own->ends_early = rank_ends_early(context->profile, rank) || context->replay->sample.until_ns;
}

bool context_open(struct replay_context *context)
{
    const struct profile *profile = context->profile;
    const struct process_group *group = context->mailbox.group;
    struct replay *replay = context->replay;
    struct partition own = context->partition =
        partition_make(profile->trace, group->rank, group->size);
    context->channels = (struct channels){
        .mailbox = &context->mailbox, .partition = &context->partition, .counts = &replay->counts};
    context->collectives = (struct collectives){
        .mailbox = &context->mailbox, .schedule = &context->schedule, .counts = &replay->counts};
    context->ranks = calloc((size_t)profile->facts.ranks, sizeof *context->ranks);
    if (!context->ranks)
        return trace_out_of_memory(profile->trace);
    context->rank_count = profile->facts.ranks;
    context->first_own = context->ranks + own.first_rank;
    context->end_own = context->ranks + own.end_rank;
    for (int64_t rank = 0; rank < context->rank_count; rank++)
        describe_rank(context, rank);
    context->inference = inference_make(profile);
    context->tag_modulus = holes_tag_modulus(profile->trace);
    context->tolerance_ns = context->inference.tolerance_ns;
    context->inference.has_gaps |= replay->sample.weights || replay->sample.until_ns;
    replay->has_gaps = context->inference.has_gaps || replay_sample_is_part(&replay->sample);
    for (size_t i = 0; i < profile->ranks.count; i++)
        context->ranks[profile->ranks.items[i].rank].is_chosen = true;
    context->schedule.heap = calloc((size_t)(own.end_rank - own.first_rank) + 1, sizeof(void *));
    struct rows rows = {0};
    bool well = context->schedule.heap && add_rounds(context) &&
                paths_read(&replay->paths, profile, &replay->sample, replay->changes,
                           own.first_rank, own.end_rank) &&
                idle_shares_find(&replay->paths, profile);
    for (int64_t rank = own.first_rank, first_path = 0; rank < own.end_rank && well; rank++) {
        if (!replay_sample_weight(&replay->sample, rank))
            continue;
        well = add_memberships(context, rank, &rows) &&
               add_locations(context, rank, (int32_t)first_path);
        first_path += trace_rank_rows(profile->trace, TABLE_NODES, rank);
    }
    rows_free(&rows);
    return well || trace_out_of_memory(profile->trace);
}

static void drop_requests(struct replay_context *context, struct replay_rank *rank)
{
    for (size_t i = 0; i < rank->requests.capacity; i++) {
        for (struct dependency *dep = (void *)(uintptr_t)rank->requests.entries[i].value, *also;
             dep; dep = also) {
            also = dep->also;
            dependency_release(context, dep);
            free(dep);
        }
    }
    map_free(&rank->requests);
}

void context_end_rank(struct replay_context *context, struct replay_rank *rank)
{
    drop_requests(context, rank);
    /* Only a rank that ends early leaves collectives that the others will still enter. */
    for (size_t i = 0; i < rank->memberships.count && rank->ends_early; i++)
        if (rank->memberships.items[i].comm)
            collectives_quit(&context->collectives, rank->memberships.items[i].comm,
                             rank->memberships.items[i].collectives);
}

static void free_location(struct location *location)
{
    for (size_t i = 0; i < location->dependencies.count; i++)
        message_release(location->dependencies.items[i].message);
    cursor_close(&location->cursor);
    critical_path_release(location->cursor.critical_path);
    history_release(location->cursor.history);
    free(location->dependencies.items);
    free(location);
}

void context_close(struct replay_context *context)
{
    for (struct replay_rank *rank = context->first_own; rank < context->end_own; rank++) {
        drop_requests(context, rank);
        for (size_t i = 0; i < rank->locations.count; i++)
            free_location(rank->locations.items[i]);
        free(rank->locations.items);
        free(rank->memberships.items);
        map_free(&rank->synced_ns_by_peer);
        map_free(&rank->starts);
        map_free_with_blocks(&rank->inferred);
    }
    arrival_release(&context->final_arrival);
    channels_finish(&context->channels);
    collectives_finish(&context->collectives);
    inference_free(&context->inference);
    free(context->schedule.heap);
    free(context->ranks);
    map_free(&context->rounds_by_function);
    map_free(&context->skipped_places);
    free(context->skipped.items);
    free_list_empty(&context->free_dependencies);
}
