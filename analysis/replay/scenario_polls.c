#include "analysis/replay/scenario_polls.h"

#include <math.h>

/* Polls that are closer together belong to one look for messages. */
enum { SHORTEST_WORK_NS = 50000 };

/* This clock runs only while the thread works. */
static int64_t worked_ns(const struct cursor *cursor)
{
    if (!cursor->polls.end_ns)
        return cursor->useful_ns;
    return cursor->useful_ns - cursor->polls.asleep_ns;
}

void scenario_polls_begin_loop(struct location *location)
{
    struct scenario_polls *polls = &location->scenario_polls;
    polls->is_in_loop = true;
    polls->first_ns = location->cursor.useful_ns;
    polls->settled_ns = location->cursor.useful_ns;
    scenario_clocks_read(&location->cursor.clocks, polls->first_ns, &polls->at_first);
    polls->at_settling = polls->at_first;
}

/*
 * Work that was put off is done now. Work that was done ahead replaces the work since the last
 * settling.
 */
static void settle_owed_work(struct scenario_polls *polls, struct scenario_clocks *clocks,
                             int64_t now_ns)
{
    polls->owes = false;
    for (int i = 0; i < SCENARIOS; i++) {
        double work_ns = (double)now_ns + clocks->delay_ns[i] - polls->at_settling.ns[i];
        double settled_ns = fmax(polls->owed_ns[i], -fmax(work_ns, 0));
        clocks->delay_ns[i] += settled_ns;
        polls->owed_ns[i] -= settled_ns;
        polls->owes |= polls->owed_ns[i] != 0;
    }
    polls->settled_ns = now_ns;
    scenario_clocks_read(clocks, now_ns, &polls->at_settling);
}

void scenario_polls_note_failure(struct location *location)
{
    struct scenario_polls *polls = &location->scenario_polls;
    struct cursor *cursor = &location->cursor;
    polls->last_path = (int32_t)cursor->call.node;
    if (!polls->owes || worked_ns(cursor) - polls->settled_ns < SHORTEST_WORK_NS)
        return;
    scenario_clocks_set_scale(&cursor->clocks, cursor->stretch->scale);
    settle_owed_work(polls, &cursor->clocks, worked_ns(cursor));
}

bool scenario_polls_end_loop(struct location *location)
{
    struct scenario_polls *polls = &location->scenario_polls;
    struct cursor *cursor = &location->cursor;
    struct path *polled = &cursor->paths->list.items[polls->last_path];
    int64_t work_ns = worked_ns(cursor) - polls->first_ns;
    polls->is_in_loop = false;
    if (location->spin_ns > work_ns) {
        polled->gave_up_ns = POLL_WAITS;
        return false;
    }
    if (location_path(location)->class == PATH_POLLING)
        return work_ns >= SHORTEST_WORK_NS;
    if (polled->gave_up_ns != POLL_WAITS)
        polled->gave_up_ns = cursor->call.start_ns;
    return false;
}

bool scenario_polls_would_move_on(struct location *location, const struct dependency *dep,
                                  bool ends_work)
{
    struct scenario_polls *polls = &location->scenario_polls;
    const struct path *path = location_path(location);
    if (polls->has_probed && dep->kind == WAIT_LATE_SENDER && dep->peer == polls->probed_peer) {
        polls->has_probed = false;
        return true;
    }
    if (path->class != PATH_POLLING || ends_work || location->spin_ns || path->gave_up_ns <= 0)
        return false;
    if (dep->probed || (path->traits & TRAIT_PROBES)) {
        polls->has_probed = true;
        polls->probed_peer = dep->peer;
        return true;
    }
    enum side own_side = SIDE_SEND;
    if (dep->kind == WAIT_LATE_SENDER)
        own_side = SIDE_RECEIVE;
    return dep->message && dep->message->sides[own_side].ns < path->gave_up_ns;
}

void scenario_polls_follow(struct location *location, const struct scenario_times *own,
                           struct scenario_times *ready)
{
    struct scenario_polls *polls = &location->scenario_polls;
    const struct cursor *cursor = &location->cursor;
    struct scenario_times worked;
    scenario_clocks_read(&cursor->clocks, worked_ns(cursor), &worked);
    for (int i = 0; i < SCENARIOS; i++) {
        double loop_ns = fmax(worked.ns[i] - polls->at_first.ns[i], 0);
        double put_off_ns = 0;
        if (isfinite(ready->ns[i]))
            put_off_ns = fmin(own->ns[i] - ready->ns[i], loop_ns);
        ready->ns[i] = own->ns[i] - put_off_ns;
        polls->owed_ns[i] += put_off_ns;
        polls->owes |= polls->owed_ns[i] != 0;
    }
}
