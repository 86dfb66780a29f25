#include "analysis/replay/skipping.h"

#include "analysis/replay/steps.h"

#include <sys/param.h>

/* Other ranks may enter the collectives at either edge, and are told not to wait in them. */
enum { EDGE_COLLECTIVES = 4 };

enum { SLOTS = 256 };

/* Most operations recur, and are dealt with only when they lose their slot, or at the end. */
struct tallies {
    struct tally {
        struct operation operation;
        int64_t count;
        bool is_plain;
        bool ends_request;
    } by_envelope[SLOTS];
    int64_t open_requests[SLOTS]; /* the requests that plain operations began */
};

void skipping_count(struct replay_context *context, uint64_t channel, enum side side, int32_t peer,
                    int64_t count)
{
    uint64_t key = channel ^ side;
    uint64_t place = 0;
    if (channel)
        place = map_get(&context->skipped_places, key);
    if (place)
        context->skipped.items[place - 1].skipped += count;
    else if (channel)
        context->out_of_memory |=
            !ARRAY_PUSH(context->skipped,
                        (struct posting){
                            .channel = channel, .side = side, .peer = peer, .skipped = count}) ||
            !map_put(&context->skipped_places, key, context->skipped.count);
}

static bool is_plain(const struct operation *operation)
{
    if (operation_is(operation->kind, TRAIT_COLLECTIVE))
        return operation->tag < 0;
    return (operation->kind == OPERATION_SEND || operation->kind == OPERATION_RECEIVE ||
            operation->kind == OPERATION_POST_RECEIVE) &&
           operation->peer != PEER_ANY && operation->tag != TAG_ANY;
}

static void settle_tally(struct replay_context *context, struct location *location,
                         const struct tally *tally)
{
    if (tally->count)
        call_skip_plain(context, location, &tally->operation, tally->count);
}

/* Returns false if the operation has to be posted after all. */
ALWAYS_INLINE bool tally_operation(struct replay_context *context, struct location *location,
                                   struct tallies *tallies, const struct operation *operation)
{
    int64_t *open = &tallies->open_requests[(uint64_t)operation->request % SLOTS];
    struct tally *tally = &tallies->by_envelope[(uint64_t)operation->envelope % SLOTS];
    if (UNLIKELY(tally->operation.envelope != operation->envelope)) {
        settle_tally(context, location, tally);
        *tally = (struct tally){.operation = *operation,
                                .count = 0,
                                .is_plain = is_plain(operation),
                                .ends_request = operation_is(operation->kind, TRAIT_ENDS_REQUEST)};
    }
    if (operation->request && tally->ends_request) {
        bool was_open = *open == operation->request;
        if (was_open)
            *open = 0;
        return was_open;
    }
    if (!tally->is_plain)
        return false;
    tally->count++;
    if (operation->request) {
        if (*open && *open != operation->request)
            call_expect_end(context, location, *open);
        *open = operation->request;
    }
    return true;
}

static void settle_tallies(struct replay_context *context, struct location *location,
                           const struct tallies *tallies)
{
    for (int i = 0; i < SLOTS; i++) {
        settle_tally(context, location, &tallies->by_envelope[i]);
        if (tallies->open_requests[i])
            call_expect_end(context, location, tallies->open_requests[i]);
    }
}

static void post_counts(struct replay_context *context, const struct replay_rank *rank)
{
    FOR_EACH (posting, context->skipped)
        channels_post(&context->channels, posting, &(struct arrival){0});
    context->skipped.count = 0;
    map_free(&context->skipped_places);
    FOR_EACH (membership, rank->memberships) {
        int64_t first = membership->first_skipped;
        int64_t end = membership->collectives;
        for (int64_t number = first; number < end; number++) {
            if (number == first + EDGE_COLLECTIVES)
                number = MAX(number, end - EDGE_COLLECTIVES);
            collectives_skip(&context->collectives, membership->comm, number);
        }
    }
}

ALWAYS_INLINE void skip_call(struct replay_context *context, struct location *location,
                             struct tallies *tallies)
{
    struct cursor *cursor = &location->cursor;
    bool may_tally = !cursor->looks_ahead_for_all && !location->rank->is_inferred &&
                     location_path(location)->in_scope;
    struct operation operation;
    location->partitioned_round = 0;
    for (int64_t i = 0; i < cursor->call.operations &&
                        events_operation(&cursor->events, &cursor->call, i, &operation);
         i++)
        if (!may_tally || !tally_operation(context, location, tallies, &operation))
            call_post(context, location, &operation, i);
    FOR_EACH (dependency, location->dependencies)
        dependency_release(context, dependency);
    location->dependencies.count = 0;
    location->cursor.has_started |= (location_path(location)->traits & TRAIT_STARTS_JOB) != 0;
}

bool skipping_run(struct replay_context *context, struct location *location)
{
    struct cursor *cursor = &location->cursor;
    struct event *event = &cursor->call;
    int64_t until_ns = cursor->stretch->until_ns;
    int64_t end_ns = 0;
    if (until_ns == INT64_MAX)
        return false;
    FOR_EACH (membership, location->rank->memberships)
        membership->first_skipped = membership->collectives;
    events_omit_times(&cursor->events, until_ns);
    struct tallies tallies = {0};
    bool has_more = events_next(&cursor->events, event);
    while (has_more && event->end_ns < until_ns) {
        event->node += cursor->first_path;
        end_ns = event->end_ns;
        cursor->running = location_path(location)->parent;
        if (path_communicates(location_path(location)))
            skip_call(context, location, &tallies);
        has_more = events_next(&cursor->events, event);
    }
    if (has_more)
        events_unread(&cursor->events, event);
    settle_tallies(context, location, &tallies);
    post_counts(context, location->rank);
    cursor->now_ns = MAX(cursor->now_ns, end_ns + *cursor->shift_ns);
    /* What a rank did before a hole cannot explain a wait after it. */
    if (cursor->is_thinned)
        location->rank->synced_ns = MAX(location->rank->synced_ns, cursor->now_ns);
    cursor->gap_count = 0;
    cursor->last_call = -1;
    cursor->polls = (struct poll_loop){0};
    location->scenario_polls.is_in_loop = false;
    location->scenario_polls.has_probed = false;
    location->spin_ns = 0;
    location->left_collective_ns = 0;
    return has_more;
}
