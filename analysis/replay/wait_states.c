/* This file takes a thread out of a call, and measures and blames the call's waiting (steps.h). */
#include "analysis/replay/fidelity.h"
#include "analysis/replay/polls.h"
#include "analysis/replay/scenario_calls.h"
#include "analysis/replay/scenario_polls.h"
#include "analysis/replay/steps.h"

#include <sys/param.h>

enum {
    TINY_BYTES = 256,
    LONGEST_TINY_NS = 20000,
    LONGEST_PAUSE_NS = 20000, /* collectives further apart have work between them */
    LONGEST_TORCH_PAUSE_NS = 100000,
    CALLING_NS = 2000, /* what a program spends on making one call, at most */
};

static struct call_sums *sums_of(struct replay_context *context, const struct location *location)
{
    return context_sums(context, location->cursor.call.node);
}

/*
 * This and find_last_member set `other` to the arrival that the dependency waited for, if there is
 * one before `limit_ns`. While one may yet come, they return the queue to sleep on.
 */
static struct task **find_peer(struct replay_context *context, struct dependency *dep,
                               int64_t limit_ns)
{
    const struct message *message;
    if (dep->probed)
        message = channels_peek(&context->channels, dep->probed);
    else
        message = dep->message;
    /* The result must not depend on which side was replayed first. */
    if (message && message->is_given_up)
        return NULL;
    const struct arrival *arrival = NULL;
    if (dep->collective)
        arrival = &dep->collective->root;
    else if (message && dep->kind == WAIT_LATE_SENDER)
        arrival = &message->sides[SIDE_SEND];
    else if (message)
        arrival = &message->sides[SIDE_RECEIVE];
    struct replay_rank *peer = &context->ranks[dep->peer];
    if (!arrival || !arrival->history) {
        if (peer->task.due_ns < limit_ns)
            return &peer->wait_queue;
        return NULL;
    }
    dep->other = arrival->ns < limit_ns ? arrival : NULL;
    return NULL;
}

static struct task **find_last_member(struct dependency *dep, int64_t limit_ns, int64_t horizon_ns,
                                      bool is_forced)
{
    struct collective *collective = dep->collective;
    bool is_complete = collective->entered >= collective->comm->members;
    if (collective->has_gaps || (!collective->all.count && collective->latest.ns >= limit_ns))
        return NULL;
    if (!is_complete && horizon_ns < limit_ns && !is_forced)
        return &collective->wait_queue;
    if (collective->all.count)
        dep->other = collective_last_before(collective, limit_ns);
    else if (is_complete)
        dep->other = &collective->latest;
    else
        dep->other = NULL;
    return NULL;
}

static struct task **find_others(struct replay_context *context, struct location *location,
                                 int64_t horizon_ns, bool is_forced)
{
    struct task **wait_queue = NULL;
    location->rank->awaits_required = false;
    for (struct dependency *dep = location->dependencies.items;
         dep < location->dependencies.items + location->dependencies.count; dep++) {
        int64_t limit_ns = location->cursor.call.end_ns;
        if (dep->is_required)
            limit_ns += context->tolerance_ns + 1;
        dep->other = NULL;
        struct task **queue = NULL;
        if (dep->peer >= 0)
            queue = find_peer(context, dep, limit_ns);
        else if (dep->collective)
            queue = find_last_member(dep, limit_ns, horizon_ns, is_forced);
        location->rank->awaits_required |= queue && dep->is_required;
        if (queue)
            wait_queue = queue;
    }
    return is_forced ? NULL : wait_queue;
}

static int64_t ideal_ns_of(const struct dependency *dep)
{
    if (dep->collective && dep->other == &dep->collective->latest)
        return dep->collective->ideal_ns;
    return dep->other->ideal_ns;
}

/*
 * Remembers where a wait for a function took place, unless the function's share is a minor part of
 * the wait.
 */
static void note_delay(struct replay_context *context, const struct location *location,
                       const struct history_interval *cause, int64_t wait_ns)
{
    enum { MINOR_PART = 16 };
    if (cause->ns <= wait_ns / MINOR_PART || !location_path(location)->in_scope)
        return;
    struct map *delays = &context->replay->delays;
    int64_t path = location->spin_ns ? location->spin_path : location->cursor.call.node;
    uint64_t key = (uint64_t)path << 32 | (uint32_t)(cause->function + 1);
    uint64_t ns = (uint64_t)cursor_scaled(&location->cursor, cause->ns);
    context->out_of_memory |= ns && !map_put(delays, key, map_get(delays, key) + ns);
}

/* Blames a wait on the latecomer's activities, and continues on the latecomer's critical path. */
static void charge_wait(struct replay_context *context, struct location *location,
                        const struct dependency *dep, int64_t start_ns)
{
    struct cursor *cursor = &location->cursor;
    struct paths *paths = &context->replay->paths;
    const struct arrival *late = dep->other;
    int64_t since_ns = rank_synced_ns(location->rank, dep->membership, dep->peer);
    since_ns = MAX(since_ns, late->synced_ns);
    if (dep->kind == WAIT_EARLY_REDUCE)
        since_ns = MAX(since_ns, rank_synced_ns(location->rank, NULL, late->rank));
    int64_t wait_ns = polls_waiting_ns(location, start_ns, late->ns);
    struct history_interval causes[CAUSES_PASSED_ON];
    struct history_window late_window = {.intervals = late->history->intervals,
                                         .count = (int)late->intervals,
                                         .from_ns = since_ns,
                                         .to_ns = late->ns};
    struct history_window own_window = {.intervals = cursor->history->intervals,
                                        .count = cursor->history->count,
                                        .from_ns = since_ns,
                                        .to_ns = start_ns};
    double scale = 0;
    if (location_path(location)->in_scope)
        scale = cursor->stretch->scale;
    int found = history_blame(paths, late_window, own_window, wait_ns, scale, causes);
    for (int i = 0; i < found; i++) {
        note_delay(context, location, &causes[i], wait_ns);
        paths->out_of_memory |= !history_add(
            &cursor->history, (struct history_interval){.start_ns = start_ns,
                                                        .end_ns = late->ns,
                                                        .ns = causes[i].ns,
                                                        .activity = causes[i].activity,
                                                        .key = (uint64_t)causes[i].activity,
                                                        .function = causes[i].function});
    }
    critical_path_release(cursor->critical_path);
    critical_path_keep(cursor->critical_path = late->critical_path);
    if (context->observer->on_wait)
        context->observer->on_wait(context->observer->context, cursor->rank, arrival_moment(late));
}

static void report_flow(const struct replay_context *context, const struct cursor *cursor,
                        const struct dependency *dep)
{
    struct flow_event flow = {
        .sent = arrival_moment(dep->other),
        .received = {cursor->rank, cursor->thread, cursor->call.end_ns - *cursor->shift_ns},
        .bytes = dep->message->bytes,
        .tag = dep->message->tag,
        .waited_ns = dep->other->ns - cursor->call.start_ns};
    context->observer->on_message(context->observer->context, &flow);
}

/*
 * Corrects the clock for a call that seems to end before the other side began, which only a clock
 * error explains.
 */
static void put_clock_forward(struct replay_context *context, struct cursor *cursor, int64_t by_ns)
{
    struct replay *replay = context->replay;
    *cursor->shift_ns += by_ns;
    cursor->call.end_ns += by_ns;
    replay->counts.corrections++;
    replay->largest_correction_ns = MAX(replay->largest_correction_ns, by_ns);
}

/* Counts small collectives that follow another at once, and so could be combined with it. */
static void note_small_collective(struct replay_context *context, struct location *location,
                                  int64_t busy_from_ns)
{
    const struct cursor *cursor = &location->cursor;
    const struct event *call = &cursor->call;
    int64_t pause_ns = call->start_ns - location->left_collective_ns;
    /* torch.distributed waits for a collective in a later piece of the call. */
    if (!call->calls && location->left_collective_ns) {
        if (location->was_small)
            sums_of(context, location)->small_ns +=
                cursor_scaled(cursor, call->end_ns - busy_from_ns + pause_ns);
        location->left_collective_ns = call->end_ns;
        location->is_in_pieces = true;
        return;
    }
    int64_t longest_pause_ns = LONGEST_PAUSE_NS;
    if (location->is_in_pieces)
        longest_pause_ns = LONGEST_TORCH_PAUSE_NS;
    location->was_small = location->is_collective && location->left_collective_ns &&
                          pause_ns < longest_pause_ns && location->bytes >= 0 &&
                          location->bytes <= TINY_BYTES;
    location->is_in_pieces = false;
    if (location->was_small) {
        struct call_sums *sums = sums_of(context, location);
        sums->small_collectives += cursor_scaled(cursor, 1);
        sums->small_ns += cursor_scaled(cursor, MIN(call->end_ns - busy_from_ns, LONGEST_TINY_NS) +
                                                    MIN(pause_ns, CALLING_NS));
    }
    location->left_collective_ns = location->is_collective ? call->end_ns : 0;
}

static void note_tiny_messages(struct replay_context *context, struct location *location,
                               int64_t busy_from_ns)
{
    const struct cursor *cursor = &location->cursor;
    int64_t ns = cursor->call.end_ns - cursor->call.start_ns;
    if (location->messages && location->bytes <= TINY_BYTES * location->messages) {
        struct call_sums *sums = sums_of(context, location);
        sums->tiny_messages += cursor_scaled(cursor, location->messages);
        sums->tiny_ns += cursor_scaled(cursor, MIN(ns, LONGEST_TINY_NS));
        sums->tiny_busy_ns +=
            cursor_scaled(cursor, MIN(cursor->call.end_ns - busy_from_ns, LONGEST_TINY_NS));
    }
}

/*
 * Two ranks synchronise when one stops waiting for the other. Later waits are blamed only on what
 * came after. A synchronisation of all ranks also ends a round.
 */
static void note_sync(struct replay_context *context, struct location *location,
                      const struct dependency *dep)
{
    const struct cursor *cursor = &location->cursor;
    struct replay_rank *rank = location->rank;
    int64_t waiting_from_ns = location->spin_ns ? location->spin_start_ns : cursor->call.start_ns;
    if (!dep->syncs_all && (!dep->other || dep->other->ns <= waiting_from_ns))
        return;
    int64_t synced_ns = dep->other ? dep->other->ns : cursor->call.end_ns;
    /* The root of a reduction synchronises with its last member alone: the others have left. */
    bool is_with_one = dep->kind == WAIT_EARLY_REDUCE && dep->other;
    int64_t peer = is_with_one ? dep->other->rank : dep->peer;
    if (dep->membership && !is_with_one)
        dep->membership->synced_ns = synced_ns;
    else if (synced_ns > 0)
        context->out_of_memory |=
            !map_put(&rank->synced_ns_by_peer, (uint64_t)peer, (uint64_t)synced_ns);
    if (!dep->syncs_all || !dep->membership ||
        dep->membership->comm->members < context->rank_count || !cursor->is_main)
        return;
    cursor->history->synced_ns = synced_ns;
    rank->synced_ns = synced_ns;
    if (location_path(location)->in_scope && rank->is_chosen)
        context->out_of_memory |= !rounds_add(&context->replay->rounds.items[0], cursor->rank,
                                              cursor->useful_ns - location->round_useful_ns, true);
    location->round_useful_ns = cursor->useful_ns;
}

/* Returns when the waiting ended, or when the call began. */
static int64_t note_wait(struct replay_context *context, struct location *location)
{
    struct cursor *cursor = &location->cursor;
    const struct dependency *last = NULL;
    for (const struct dependency *dep = location->dependencies.items;
         dep < location->dependencies.items + location->dependencies.count; dep++) {
        if (dep->other && dep->kind != WAIT_LATE_RECEIVER && ideal_ns_of(dep) > cursor->ideal_ns)
            cursor->ideal_ns = ideal_ns_of(dep);
        if (dep->other && (!last || dep->other->ns > last->other->ns))
            last = dep;
    }
    int64_t start_ns = cursor->call.start_ns;
    if (!last)
        return start_ns;
    int64_t arrival_ns = last->other->ns;
    bool blocks = location_path(location)->class == PATH_BLOCKING;
    int64_t waiting_from_ns = INT64_MAX;
    if (location->spin_ns)
        waiting_from_ns = location->spin_start_ns;
    else if (blocks)
        waiting_from_ns = start_ns;
    if (arrival_ns > cursor->call.end_ns)
        put_clock_forward(context, cursor, arrival_ns - cursor->call.end_ns);
    if (arrival_ns > waiting_from_ns && cursor->has_started)
        charge_wait(context, location, last, waiting_from_ns);
    if (arrival_ns <= start_ns || !blocks)
        return start_ns;
    sums_of(context, location)->wait_ns[last->kind] += cursor_scaled(cursor, arrival_ns - start_ns);
    return arrival_ns;
}

struct task **call_leave(struct replay_context *context, struct location *location,
                         int64_t horizon_ns, bool is_forced)
{
    struct task **wait_queue = find_others(context, location, horizon_ns, is_forced);
    if (wait_queue)
        return wait_queue;
    struct cursor *cursor = &location->cursor;
    const struct event *call = &cursor->call;
    const struct path *path = location_path(location);
    fidelity_note_call(context, location);
    context->replay->paths.list.items[call->node].replayed_calls +=
        cursor_scaled(cursor, call->calls);
    context->replay->paths.list.items[call->node].replayed_ns +=
        cursor_scaled(cursor, call->end_ns - call->start_ns);
    bool found_nothing = path->class == PATH_POLLING && !call->operations;
    if (found_nothing) {
        if (!location->scenario_polls.is_in_loop)
            scenario_polls_begin_loop(location);
        polls_note(context, location);
        scenario_polls_note_failure(location);
    } else {
        int64_t busy_from_ns = note_wait(context, location);
        scenario_calls_leave(context, location);
        note_tiny_messages(context, location, busy_from_ns);
        note_small_collective(context, location, busy_from_ns);
        cursor_spend(cursor, activity_of((int32_t)call->node, false), busy_from_ns, call->end_ns,
                     call->end_ns - busy_from_ns);
    }
    for (int32_t region = path->region; region >= 0;
         region = context->replay->paths.list.items[region].region)
        context->replay->paths.list.items[region].region_mpi_ns += call->end_ns - call->start_ns;
    for (struct dependency *dep = location->dependencies.items;
         dep < location->dependencies.items + location->dependencies.count; dep++) {
        if (context->observer->on_message && dep->other && dep->message &&
            dep->kind == WAIT_LATE_SENDER && !(path->traits & TRAIT_PROBES))
            report_flow(context, cursor, dep);
        note_sync(context, location, dep);
        dependency_release(context, dep);
    }
    location->dependencies.count = 0;
    if (!found_nothing)
        location->spin_ns = 0;
    cursor->now_ns = call->end_ns;
    cursor->has_started |= (path->traits & TRAIT_STARTS_JOB) != 0;
    return NULL;
}
