/* This file takes a thread into a call, and posts the call's operations for matching (steps.h). */
#include "analysis/replay/polls.h"
#include "analysis/replay/skipping.h"
#include "analysis/replay/steps.h"
#include "analysis/timeline/holes.h"

#include <sys/param.h>

ALWAYS_INLINE void depend(struct replay_context *context, struct location *location,
                          struct dependency dep)
{
    if (!ARRAY_PUSH(location->dependencies, dep)) {
        context->out_of_memory = true;
        dependency_release(context, &dep);
    }
}

/*
 * Makes the present call depend on `dep`. If there is a request, the call that ends the request
 * will depend on it instead.
 */
ALWAYS_INLINE void depend_for(struct replay_context *context, struct location *location,
                              int64_t request, struct dependency dep)
{
    if (!request) {
        depend(context, location, dep);
        return;
    }
    struct map *requests = &location->rank->requests;
    struct dependency *kept = free_list_take(&context->free_dependencies, sizeof *kept);
    dep.also = (struct dependency *)(uintptr_t)map_get(requests, (uint64_t)request);
    if (kept && map_put(requests, (uint64_t)request, (uintptr_t)kept)) {
        *kept = dep;
        return;
    }
    context->out_of_memory = true;
    dependency_release(context, &dep);
    free(kept);
}

void call_expect_end(struct replay_context *context, struct location *location, int64_t request)
{
    depend_for(context, location, request,
               (struct dependency){.kind = WAIT_LATE_SENDER, .peer = -1});
}

/*
 * Moves a request's dependencies to the present call. Returns false if the request's beginning was
 * not recorded.
 */
static bool end_request(struct replay_context *context, struct location *location,
                        const struct operation *operation)
{
    struct map *requests = &location->rank->requests;
    struct dependency *dep =
        (struct dependency *)(uintptr_t)map_get(requests, (uint64_t)operation->request);
    bool begun = dep;
    map_remove(requests, (uint64_t)operation->request);
    for (struct dependency *also; dep; dep = also) {
        also = dep->also;
        if (operation->kind == OPERATION_RECEIVE || operation->kind == OPERATION_DONE)
            depend(context, location, *dep);
        else
            dependency_release(context, dep);
        free_list_give(&context->free_dependencies, dep);
    }
    return begun;
}

static struct membership *membership_of(const struct location *location, int64_t communicator)
{
    struct membership *all = location->rank->memberships.items;
    bool known =
        (uint64_t)communicator < location->rank->memberships.count && all[communicator].comm;
    return known ? &all[communicator] : NULL;
}

/* Returns the channel's key, or 0 if the message cannot be matched. */
static uint64_t channel_of(struct replay_context *context, const struct location *location,
                           const struct operation *operation, enum side side)
{
    const struct membership *membership = membership_of(location, operation->communicator);
    int64_t rank = location->cursor.rank;
    int64_t peer = operation->peer;
    if (!membership || peer < 0 || peer >= context->rank_count || operation->tag < 0 ||
        !context->ranks[peer].is_ordered || !context->ranks[rank].is_ordered)
        return 0;
    uint64_t pair;
    if (side == SIDE_SEND)
        pair = (uint64_t)rank << 32 | (uint64_t)peer;
    else
        pair = (uint64_t)peer << 32 | (uint64_t)rank;
    bool partitioned = operation_is(operation->kind, TRAIT_PARTITIONED);
    int64_t tag = operation->tag;
    if (UNLIKELY(context->tag_modulus))
        tag %= context->tag_modulus;
    uint64_t stream = (uint64_t)tag << 1 | partitioned;
    if (partitioned)
        stream += location->partitioned_round;
    uint64_t channel = hash_add(hash_add(membership->comm->id, pair), stream) | 1;
    if (!context_can_match(context, channel, peer))
        return 0;
    return channel;
}

static void skip_messages(struct replay_context *context, const struct location *location,
                          const struct operation *operation, enum side side, int64_t count)
{
    uint64_t channel = 0;
    if (count > 0)
        channel = channel_of(context, location, operation, side);
    if (channel)
        channels_post(&context->channels,
                      &(struct posting){.channel = channel,
                                        .side = side,
                                        .peer = (int32_t)operation->peer,
                                        .skipped = count},
                      &(struct arrival){0});
}

/* Gives the receive its inferred source and tag. Returns false if there is nothing more to post. */
static bool apply_inference(struct replay_context *context, struct location *location,
                            struct operation *receive, const struct inferred_receive *inferred)
{
    receive->peer = inferred->peer;
    receive->tag = inferred->tag;
    skip_messages(context, location, receive, SIDE_RECEIVE, inferred->unmatched_sends);
    if (inferred->result == INFERRED_MATCH)
        return true;
    context->replay->counts.unmatched_messages += inferred->result == INFERRED_UNKNOWN;
    if (receive->request)
        call_expect_end(context, location, receive->request);
    return false;
}

/*
 * A receive takes its place in the matching order when it is posted. But a wildcard's source, and
 * whether a request is cancelled, show only when the request ends; hence the lookahead. Where even
 * the end does not tell, they are inferred. Returns false if there is nothing to post.
 */
ALWAYS_INLINE bool resolve(struct replay_context *context, struct location *location,
                           struct operation *operation, enum side side, int64_t row)
{
    struct cursor *cursor = &location->cursor;
    struct replay_rank *rank = location->rank;
    bool wildcard = operation->peer == PEER_ANY || operation->tag == TAG_ANY;
    bool is_posted = true;
    if (operation_is(operation->kind, TRAIT_PARTITIONED))
        return true;
    if (operation->request && (wildcard || cursor->looks_ahead_for_all)) {
        struct outcome outcome = cursor_look_ahead(cursor, operation->request);
        if (outcome.cancelled)
            return false;
        if (side == SIDE_SEND)
            return true;
        bool is_told = outcome.known && outcome.peer != PEER_NONE;
        if (!outcome.known && context->inference.has_gaps) {
            is_posted = false;
        } else if (is_told && wildcard) {
            operation->peer = outcome.peer;
            operation->tag = outcome.tag;
        } else if (!is_told && (wildcard || rank->cancels) && !rank->is_inferred) {
            rank->is_inferred = true;
            inference_run(&context->inference, cursor->rank, &rank->inferred);
        }
    }
    const struct inferred_receive *inferred = NULL;
    if (UNLIKELY(rank->is_inferred) && side == SIDE_RECEIVE)
        inferred = inference_find(&rank->inferred, operation->request, row);
    if (inferred)
        return apply_inference(context, location, operation, inferred);
    return is_posted;
}

ALWAYS_INLINE void post_message(struct replay_context *context, struct location *location,
                                struct operation operation, enum side side, int64_t row)
{
    struct cursor *cursor = &location->cursor;
    bool probes = location_path(location)->traits & TRAIT_PROBES;
    if (!resolve(context, location, &operation, side, row))
        return;
    uint64_t channel = channel_of(context, location, &operation, side);
    if (UNLIKELY(cursor_skips(cursor))) {
        skipping_count(context, channel, side, (int32_t)operation.peer, 1);
        if (operation.request && side == SIDE_RECEIVE)
            call_expect_end(context, location, operation.request);
        return;
    }
    context->replay->counts.unmatched_messages += !channel;
    struct dependency dep = {.kind = side == SIDE_SEND ? WAIT_LATE_RECEIVER : WAIT_LATE_SENDER,
                             .peer = -1,
                             .is_required = side == SIDE_RECEIVE};
    if (channel) {
        struct arrival arrival;
        cursor_arrive(cursor, rank_synced_ns(location->rank, NULL, operation.peer), &arrival);
        dep.message = channels_post(&context->channels,
                                    &(struct posting){.channel = channel,
                                                      .side = side,
                                                      .peer = (int32_t)operation.peer,
                                                      .skipped = 0,
                                                      .bytes = operation.bytes,
                                                      .tag = operation.tag},
                                    &arrival);
    }
    dep.peer = dep.message ? (int32_t)operation.peer : -1;
    if (probes && channel) {
        if (dep.message)
            dep.message->references++;
        depend(context, location, dep);
    }
    depend_for(context, location, operation.request, dep);
}

static void probe(struct replay_context *context, struct location *location,
                  const struct operation *operation)
{
    uint64_t channel = channel_of(context, location, operation, SIDE_RECEIVE);
    if (channel)
        depend(context, location,
               (struct dependency){.kind = WAIT_LATE_SENDER,
                                   .peer = (int32_t)operation->peer,
                                   .is_required = true,
                                   .probed = channel});
}

static uint64_t starts_key(const struct operation *operation)
{
    return (uint64_t)operation->communicator << 32 | ((uint64_t)operation->tag & INT32_MAX);
}

/*
 * Collectives are numbered in the order of their calls. Persistent ones may be started in any
 * order, so they go by their tag, which is the order in which they were made, and by their starts.
 */
static int64_t next_collective(struct replay_context *context, struct location *location,
                               struct membership *membership, const struct operation *operation)
{
    if (LIKELY(operation->tag < 0))
        return membership->collectives++;
    uint64_t tag = (uint64_t)operation->tag & INT32_MAX;
    uint64_t key = starts_key(operation);
    uint64_t starts = map_get(&location->rank->starts, key) + 1;
    context->out_of_memory |= !map_put(&location->rank->starts, key, starts);
    return (int64_t)(1ULL << 62 | tag << 31 | (starts & INT32_MAX));
}

/* A split collective has no request, so each thread has a number that stands for one. */
static int64_t split_request_of(const struct location *location)
{
    return -1 - (int64_t)location->cursor.thread;
}

static bool begins_collective_io(const struct location *location, enum operation_kind kind)
{
    uint32_t traits = location_path(location)->traits & (TRAIT_COLLECTIVE | TRAIT_ENDS_REQUEST);
    return operation_kind(kind)->time_class == CLASS_IO && traits == TRAIT_COLLECTIVE;
}

/* An MPI may wait for the others as a nonblocking or split access begins, or as it ends. */
static void depend_for_io(struct replay_context *context, struct location *location,
                          int64_t request, struct dependency dep)
{
    depend(context, location, dep);
    if (!(location_path(location)->traits & TRAIT_ASYNCHRONOUS))
        return;
    dep.collective->inside++;
    if (!request)
        request = split_request_of(location);
    depend_for(context, location, request, dep);
}

static void enter_collective(struct replay_context *context, struct location *location,
                             const struct operation *operation)
{
    const struct cursor *cursor = &location->cursor;
    struct membership *membership = membership_of(location, operation->communicator);
    if (!membership) {
        context->replay->counts.unmatched_collectives++;
        return;
    }
    if (cursor_skips(cursor)) {
        next_collective(context, location, membership, operation);
        return;
    }
    enum operation_kind kind = operation->kind;
    bool is_io = operation_kind(kind)->time_class == CLASS_IO;
    bool is_root = operation->peer == cursor->rank,
         syncs_all =
             kind == OPERATION_BARRIER || (kind == OPERATION_ALL_TO_ALL && operation->bytes),
         may_leave_early = is_io || kind == OPERATION_PREFIX || kind == OPERATION_NEIGHBOUR ||
                           membership->is_inter || (location_path(location)->traits & TRAIT_UNEVEN);
    struct dependency dep = {.kind = WAIT_AT_COLLECTIVE,
                             .peer = -1,
                             .is_required = syncs_all && !may_leave_early,
                             .syncs_all = syncs_all,
                             .membership = membership};
    bool waits = true;
    if (kind == OPERATION_ONE_TO_ALL) {
        dep = (struct dependency){.kind = WAIT_LATE_BROADCAST,
                                  .peer = (int32_t)operation->peer,
                                  .is_required = true,
                                  .membership = membership};
        waits = !is_root && operation->peer >= 0 && operation->peer < context->rank_count;
    } else if (kind == OPERATION_ALL_TO_ONE) {
        dep.kind = WAIT_EARLY_REDUCE;
        waits = is_root;
    }
    /* The root of an intercommunicator does not wait for the others of its own group. */
    bool gathers_remote = kind == OPERATION_ALL_TO_ONE && membership->is_inter;
    struct arrival arrival;
    if (gathers_remote && operation->peer == PEER_NONE)
        arrival_clear(&arrival);
    else
        cursor_arrive(cursor, rank_synced_ns(location->rank, membership, -1), &arrival);
    bool is_listed = gathers_remote || (may_leave_early && !context->replay->has_gaps);
    enum entry_kind entry = ENTRY_PLAIN;
    if (kind == OPERATION_ONE_TO_ALL && is_root)
        entry = ENTRY_ROOT;
    else if (is_listed)
        entry = ENTRY_LISTED;
    int64_t number = next_collective(context, location, membership, operation);
    dep.collective =
        collectives_enter(&context->collectives, membership->comm, number, &arrival, entry);
    if (dep.collective && is_io)
        depend_for_io(context, location, operation->request, dep);
    else if (dep.collective && waits)
        depend_for(context, location, operation->request, dep);
    else
        dependency_release(context, &dep);
}

/* Moves the numbering past `count` collectives, without telling the ranks that enter them. */
static void pass_collectives(struct replay_context *context, struct location *location,
                             struct membership *membership, const struct operation *operation,
                             int64_t count)
{
    if (operation->tag < 0) {
        membership->collectives += count;
        return;
    }
    struct map *starts = &location->rank->starts;
    uint64_t key = starts_key(operation);
    context->out_of_memory |=
        count && !map_put(starts, key, map_get(starts, key) + (uint64_t)count);
}

/* A hole may have billions of collectives, of which other ranks enter only a few at either edge. */
static void skip_collectives(struct replay_context *context, struct location *location,
                             struct membership *membership, const struct operation *operation)
{
    enum { MOST_IN_PAUSE = 1 << 28, AT_EDGE_OF_HOLE = 8 };
    int64_t count = MIN(MAX(operation->bytes, 0), INT64_C(1) << 40);
    int64_t at_edge = AT_EDGE_OF_HOLE;
    if (!trace_is_thinned(context->profile->trace))
        at_edge = MOST_IN_PAUSE / 2;
    if (cursor_skips(&location->cursor))
        at_edge = 0;
    for (int64_t i = 0; i < count && !context->collectives.out_of_memory; i++) {
        if (i == at_edge && count - at_edge > i) {
            pass_collectives(context, location, membership, operation, count - at_edge - i);
            i = count - at_edge - 1;
            continue;
        }
        collectives_skip(&context->collectives, membership->comm,
                         next_collective(context, location, membership, operation));
    }
}

/* Counts operations that were not recorded, so that later ones still match in order. */
static void skip(struct replay_context *context, struct location *location,
                 const struct operation *operation)
{
    struct membership *membership = membership_of(location, operation->communicator);
    if (operation->kind == OPERATION_SKIPPED_COLLECTIVES) {
        if (membership)
            skip_collectives(context, location, membership, operation);
        return;
    }
    enum side side = SIDE_RECEIVE;
    if (operation->kind == OPERATION_SKIPPED_SENDS)
        side = SIDE_SEND;
    skip_messages(context, location, operation, side, operation->bytes);
}

static void count_size(struct replay_context *context, int64_t bytes, int64_t messages)
{
    int class = 0;
    if (bytes > 0)
        class = 64 - __builtin_clzll((uint64_t)bytes);
    context->replay->counts.sizes[class] += messages;
    context->replay->counts.size_bytes[class] += messages * bytes;
}

void call_skip_plain(struct replay_context *context, struct location *location,
                     const struct operation *operation, int64_t count)
{
    if (operation_is(operation->kind, TRAIT_COLLECTIVE)) {
        struct membership *membership = membership_of(location, operation->communicator);
        if (membership)
            membership->collectives += count;
        return;
    }
    enum side side = SIDE_RECEIVE;
    if (operation->kind == OPERATION_SEND)
        side = SIDE_SEND;
    count_size(context, operation->bytes, side == SIDE_SEND ? count : 0);
    skipping_count(context, channel_of(context, location, operation, side), side,
                   (int32_t)operation->peer, count);
}

/*
 * Kinds of operations that the replay does not know, such as one-sided calls and those of a newer
 * mpyprof, are passed over.
 */
void call_post(struct replay_context *context, struct location *location,
               const struct operation *operation, int64_t index)
{
    const struct cursor *cursor = &location->cursor;
    int64_t row = cursor->events.next_operation - cursor->call.operations + index;
    enum operation_kind kind = operation->kind;
    uint32_t traits = operation_kind(kind)->traits;
    bool is_message = (traits & TRAIT_SENDS) || kind == OPERATION_RECEIVE;
    location->messages += is_message;
    if (is_message || (traits & TRAIT_COLLECTIVE))
        location->bytes = count_sum(location->bytes, operation->bytes);
    if (traits & TRAIT_SENDS) {
        count_size(context, operation->bytes, location_path(location)->in_scope);
        /* A partitioned send is posted once it is ready, unless the trace does not say when. */
        if (!location->partitioned_round)
            post_message(context, location, *operation, SIDE_SEND, row);
    } else if (kind == OPERATION_PARTITIONS_READY) {
        post_message(context, location, *operation, SIDE_SEND, row);
    } else if (kind == OPERATION_POST_RECEIVE || kind == OPERATION_PARTITIONED_RECEIVE) {
        post_message(context, location, *operation, SIDE_RECEIVE, row);
    } else if (kind == OPERATION_RECEIVE) {
        if (!operation->request || !end_request(context, location, operation))
            post_message(context, location,
                         (struct operation){.kind = kind,
                                            .communicator = operation->communicator,
                                            .peer = operation->peer,
                                            .tag = operation->tag},
                         SIDE_RECEIVE, row);
    } else if (kind == OPERATION_PROBE) {
        probe(context, location, operation);
    } else if (traits & TRAIT_ENDS_REQUEST) {
        end_request(context, location, operation);
    } else if (traits & TRAIT_COLLECTIVE) {
        location->is_collective = kind != OPERATION_MANAGE;
        enter_collective(context, location, operation);
    } else if (begins_collective_io(location, kind)) {
        enter_collective(context, location, operation);
    } else if (traits & TRAIT_SKIPPED) {
        skip(context, location, operation);
    }
    if (kind == OPERATION_INIT_ORDER)
        location->partitioned_round =
            hash_add(hash_add(1, (uint64_t)operation->tag), (uint64_t)operation->bytes) | 1;
    else
        location->partitioned_round = 0;
}

void call_enter(struct replay_context *context, struct location *location)
{
    struct cursor *cursor = &location->cursor;
    if (UNLIKELY(cursor->polls.end_ns))
        polls_settle(context, location);
    location->is_collective = false;
    location->bytes = 0;
    location->messages = 0;
    location->partitioned_round = 0;
    struct operation operation;
    for (int64_t i = 0; i < cursor->call.operations &&
                        events_operation(&cursor->events, &cursor->call, i, &operation);
         i++)
        call_post(context, location, &operation, i);
    if (UNLIKELY(location_path(location)->traits & TRAIT_ENDS_REQUEST))
        end_request(
            context, location,
            &(struct operation){.kind = OPERATION_DONE, .request = split_request_of(location)});
    if (!(location_path(location)->traits & TRAIT_ENDS_JOB))
        return;
    context->replay->ideal_ns = MAX(context->replay->ideal_ns, cursor->ideal_ns);
    struct arrival arrival;
    cursor_arrive(cursor, ENDED_NS, &arrival);
    arrival_replace_if(arrival_is_later(&arrival, &context->final_arrival), &context->final_arrival,
                       &arrival);
}
