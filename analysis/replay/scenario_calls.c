#include "analysis/replay/scenario_calls.h"

#include "analysis/replay/scenario_polls.h"

#include <math.h>
#include <sys/param.h>

enum {
    /*
     * A send this large waits for its receive in any MPI. A smaller one is taken to wait only if it
     * did so in the run.
     */
    RENDEZVOUS_BYTES = 64 << 10,
    SHORTEST_BLOCKED_SEND_NS = 10000,
    /* A thread waits for its turn if it awaits a message, and has hardly worked since it last
     * synchronised. */
    SHORTEST_TURN_NS = 100000,
    TURN_OVER_WORK = 4,
};

void scenario_calls_start(struct replay_context *context)
{
    const struct changes *changes = context->replay->changes;
    for (int i = 0; changes && i < changes->count; i++) {
        const struct change *change = &changes->list[i];
        struct scenario_network *network = &context->networks[change->scenario];
        if (change->kind == CHANGE_LATENCY)
            network->latency_ns += (double)change->latency_ns;
        network->is_ideal |= change->kind == CHANGE_IDEAL_NETWORK;
        network->has_no_turns |= change->kind == CHANGE_AT_ONCE;
        context->changes_network |= network->is_ideal || network->latency_ns != 0;
    }
}

/* Returns until when the call waited for anything but the receives of its sends. */
static int64_t other_waits_end_ns(const struct location *location, int64_t start_ns)
{
    int64_t end_ns = start_ns;
    FOR_EACH (dep, location->dependencies)
        if (dep->other && dep->kind != WAIT_LATE_RECEIVER)
            end_ns = MAX(end_ns, dep->other->ns);
    return end_ns;
}

static bool blocks(const struct dependency *dep, int64_t otherwise_free_ns)
{
    return dep->kind != WAIT_LATE_RECEIVER || !dep->message ||
           dep->message->bytes >= RENDEZVOUS_BYTES ||
           dep->other->ns - otherwise_free_ns >= SHORTEST_BLOCKED_SEND_NS;
}

static bool is_turn(const struct location *location, const struct dependency *dep, int64_t start_ns)
{
    int64_t wait_ns = dep->other->ns - start_ns;
    if (dep->collective || wait_ns < SHORTEST_TURN_NS)
        return false;
    int64_t since_ns = rank_synced_ns(location->rank, dep->membership, dep->peer);
    since_ns = MAX(MAX(since_ns, dep->other->synced_ns), location->cursor.clocks.from_ns);
    return TURN_OVER_WORK * (start_ns - since_ns) < wait_ns;
}

/* Any member of a collective may be the last one in a scenario. */
static const struct scenario_times *times_of(const struct dependency *dep)
{
    if (dep->collective && dep->other == &dep->collective->latest)
        return &dep->collective->changed;
    return &dep->other->changed;
}

/* Takes the other side's arrival into account, in the scenarios in which the call waits for it. */
static void await_where_needed(struct scenario_times *ready, const struct replay_context *context,
                               const struct dependency *dep, const struct growth_shares *growth,
                               bool waits_for_turn)
{
    const struct scenario_times *other = times_of(dep);
    bool is_send = dep->kind == WAIT_LATE_RECEIVER;
    for (int i = 0; i < SCENARIOS; i++) {
        const struct scenario_network *network = &context->networks[i];
        bool is_gone = (growth && growth->of[i] <= -1) ||
                       (waits_for_turn && network->has_no_turns) || (is_send && network->is_ideal);
        double arrival_ns = other->ns[i];
        if (!is_send)
            arrival_ns += network->latency_ns;
        if (!is_gone && arrival_ns > ready->ns[i])
            ready->ns[i] = arrival_ns;
    }
}

static void change_transfer(const struct replay_context *context, struct location *location,
                            const struct growth_shares *growth, int64_t transfer_ns)
{
    const char *name = context->profile->functions[location_path(location)->function].name;
    for (int i = 0; i < SCENARIOS; i++) {
        double share = growth ? growth->of[i] : 0;
        if (context->networks[i].is_ideal && !text_starts_with(name, "MPI_File"))
            share = -1;
        location->cursor.clocks.delay_ns[i] += share * (double)transfer_ns;
    }
}

/* Takes the call's other sides into `ready`. Returns the last of their arrivals in the run. */
static int64_t await_others(struct scenario_times *ready, const struct replay_context *context,
                            struct location *location, const struct growth_shares *growth,
                            bool ends_work)
{
    int64_t start_ns = location->cursor.call.start_ns - location->spin_ns;
    int64_t otherwise_free_ns = other_waits_end_ns(location, start_ns);
    bool follows_poll =
        location_path(location)->class == PATH_POLLING || location->scenario_polls.has_probed;
    int64_t last_ns = INT64_MIN;
    FOR_EACH (dep, location->dependencies) {
        if (!dep->other || !blocks(dep, otherwise_free_ns) ||
            (follows_poll && scenario_polls_would_move_on(location, dep, ends_work)))
            continue;
        last_ns = MAX(last_ns, dep->other->ns);
        bool waits_for_turn = is_turn(location, dep, start_ns);
        if (growth || context->changes_network || waits_for_turn)
            await_where_needed(ready, context, dep, growth, waits_for_turn);
        else
            scenario_times_take_later(ready, times_of(dep));
    }
    return last_ns;
}

/*
 * This function and the next set the clocks as the call's waiting ends, and return when it ended.
 */
static int64_t end_wait(const struct replay_context *context, struct location *location,
                        const struct growth_shares *growth)
{
    struct scenario_clocks *clocks = &location->cursor.clocks;
    /* The polls that waited are a part of the call. */
    int64_t start_ns = location->cursor.call.start_ns - location->spin_ns;
    struct scenario_times ready;
    scenario_clocks_read(clocks, start_ns, &ready);
    int64_t ready_ns = await_others(&ready, context, location, growth, false);
    ready_ns = MAX(ready_ns, start_ns);
    for (int i = 0; location->work_in_waits && i < SCENARIOS; i++) {
        double work_ns = location->work_in_waits->of[i] * (double)(ready_ns - start_ns);
        ready.ns[i] = fmax(ready.ns[i], (double)start_ns + clocks->delay_ns[i] + work_ns);
    }
    for (int i = 0; i < SCENARIOS; i++)
        clocks->delay_ns[i] = ready.ns[i] - (double)ready_ns;
    return ready_ns;
}

static int64_t end_work_between_polls(const struct replay_context *context,
                                      struct location *location, const struct growth_shares *growth)
{
    struct scenario_clocks *clocks = &location->cursor.clocks;
    int64_t start_ns = location->cursor.call.start_ns;
    struct scenario_times found;
    scenario_times_set_never(&found);
    int64_t last_ns = await_others(&found, context, location, growth, true);
    if (last_ns == INT64_MIN)
        return start_ns;
    /* The thread notices the messages as long after they come as it did in the run. */
    for (int i = 0; i < SCENARIOS; i++)
        found.ns[i] += (double)(start_ns - last_ns);
    struct scenario_times own;
    scenario_clocks_read(clocks, start_ns, &own);
    scenario_polls_follow(location, &own, &found);
    for (int i = 0; i < SCENARIOS; i++)
        clocks->delay_ns[i] = found.ns[i] - (double)start_ns;
    return start_ns;
}

void scenario_calls_leave(const struct replay_context *context, struct location *location)
{
    struct cursor *cursor = &location->cursor;
    struct scenario_clocks *clocks = &cursor->clocks;
    const struct event *call = &cursor->call;
    bool ends_work = location->scenario_polls.is_in_loop && scenario_polls_end_loop(location);
    if (!context->replay->changes || call->end_ns - *cursor->shift_ns <= clocks->from_ns ||
        call->start_ns - *cursor->shift_ns >= clocks->until_ns)
        return;
    const struct growth_shares *growth =
        factors_at(&cursor->paths->factors, call->node, call->start_ns - *cursor->shift_ns);
    bool is_changed = growth || context->changes_network;
    if (!is_changed && !location->dependencies.count)
        return;
    scenario_clocks_set_scale(clocks, cursor->stretch->scale);
    int64_t ready_ns;
    if (ends_work)
        ready_ns = end_work_between_polls(context, location, growth);
    else
        ready_ns = end_wait(context, location, growth);
    if (is_changed)
        change_transfer(context, location, growth, call->end_ns - ready_ns);
}

static int64_t bounded_ns(double ns)
{
    return (int64_t)fmin(fmax(round(ns), -1e18), 1e18);
}

void scenario_calls_finish(struct replay_context *context)
{
    struct replay *replay = context->replay;
    replay->measured_end_ns = INT64_MIN;
    for (int i = 0; i < SCENARIOS; i++)
        replay->changed_end_ns[i] = INT64_MIN;
    for (struct replay_rank *rank = context->first_own; rank < context->end_own; rank++) {
        FOR_EACH (location, rank->locations) {
            struct scenario_clocks *clocks = &(*location)->cursor.clocks;
            if (!(*location)->cursor.is_main)
                continue;
            scenario_clocks_set_scale(clocks, 1);
            int64_t end_ns = clocks->until_ns + rank->shift_ns;
            replay->measured_end_ns = MAX(replay->measured_end_ns, end_ns);
            for (int i = 0; i < SCENARIOS; i++) {
                double put_off_ns = fmax((*location)->scenario_polls.owed_ns[i], 0);
                int64_t changed_ns = bounded_ns((double)end_ns + clocks->delay_ns[i] +
                                                clocks->further_ns[i] + put_off_ns);
                replay->changed_end_ns[i] = MAX(replay->changed_end_ns[i], changed_ns);
            }
        }
    }
    const struct process_group *group = context->mailbox.group;
    group->reduce(group, REDUCE_MAX, &replay->measured_end_ns, 1);
    group->reduce(group, REDUCE_MAX, replay->changed_end_ns, SCENARIOS);
}
