#include "analysis/replay/polls.h"

#include <sys/param.h>

enum { LONGEST_SPIN_STEP_NS = 50000 }; /* polls further apart have work or sleep between them */

static void count_as_waiting(struct location *location, int32_t path, int64_t start_ns, int64_t ns)
{
    if (!location->spin_ns) {
        location->spin_path = path;
        location->spin_start_ns = start_ns;
    }
    location->spin_start_ns = MIN(location->spin_start_ns, start_ns);
    location->spin_ns += ns;
}

static void add_wait_between(struct replay_context *context, const struct cursor *cursor,
                             int32_t path, int64_t ns)
{
    struct call_sums *sums = context_sums(context, path);
    sums->wait_ns[WAIT_POLLING] += cursor_scaled(cursor, ns);
    if (cursor->is_main)
        sums->outside_calls_ns += cursor_scaled(cursor, ns);
}

/* The time between the polls of one event belongs to their caller, which works or sleeps. */
static void spend_between(struct cursor *cursor, int64_t between_ns)
{
    const struct event *call = &cursor->call;
    const struct path *all = cursor->paths->list.items;
    int32_t caller = all[call->node].parent;
    int64_t activity = activity_of((int32_t)call->node, true);
    cursor->ideal_ns += between_ns;
    cursor->useful_ns += between_ns;
    if (caller >= 0) {
        cursor_change_work(cursor, caller, call->start_ns, call->end_ns, between_ns);
        activity = activity_of(all[caller].charged_to, false);
        between_ns -= poll_loop_hold(&cursor->polls, all, caller, between_ns);
    }
    cursor_spend(cursor, activity, call->start_ns, call->end_ns, between_ns);
}

void polls_note(struct replay_context *context, struct location *location)
{
    struct cursor *cursor = &location->cursor;
    struct poll_loop *loop = &cursor->polls;
    const struct event *call = &cursor->call;
    int32_t path = (int32_t)call->node;
    int64_t span_ns = call->end_ns - call->start_ns;
    int64_t in_calls_ns = (int64_t)(location_path(location)->call_ns * (double)call->calls);
    if (call->calls <= 1 || in_calls_ns > span_ns)
        in_calls_ns = span_ns;
    context_sums(context, path)->wait_ns[WAIT_POLLING] += cursor_scaled(cursor, in_calls_ns);
    if (!loop->end_ns)
        *loop = (struct poll_loop){.start_ns = call->start_ns, .path = path};
    loop->end_ns = call->end_ns;
    if (call->calls > 1 && span_ns / call->calls < LONGEST_SPIN_STEP_NS) {
        add_wait_between(context, cursor, path, span_ns - in_calls_ns);
        cursor->ideal_ns += span_ns - in_calls_ns;
        count_as_waiting(location, path, call->start_ns, span_ns);
    } else {
        loop->in_calls_ns += in_calls_ns;
        cursor_change_work(cursor, path, call->start_ns, call->end_ns, in_calls_ns);
        spend_between(cursor, span_ns - in_calls_ns);
    }
}

static void count_sleep_as_work(struct cursor *cursor, const struct poll_loop *loop)
{
    cursor->ideal_ns += loop->discounted_ns;
    for (int i = 0; i < POLL_LOOP_SLEEPERS && loop->sleepers[i].ns; i++) {
        int32_t path = cursor->paths->list.items[loop->sleepers[i].path].charged_to;
        cursor_spend(cursor, activity_of(path, false), loop->start_ns, cursor->call.start_ns,
                     loop->sleepers[i].ns);
    }
}

/* The time in a loop that waits lasts as long as the message takes, whatever is changed. */
static void take_back_changes_to_waiting(struct cursor *cursor, const struct poll_loop *loop)
{
    int64_t end_ns = cursor->call.start_ns;
    cursor_change_work(cursor, loop->path, loop->start_ns, end_ns, -loop->in_calls_ns);
    for (int i = 0; i < POLL_LOOP_SLEEPERS; i++)
        cursor_change_work(cursor, loop->sleepers[i].path, loop->start_ns, end_ns,
                           -loop->sleepers[i].ns);
}

/* A loop that goes on until a poll succeeds sleeps in order to wait. */
void polls_settle(struct replay_context *context, struct location *location)
{
    struct cursor *cursor = &location->cursor;
    struct poll_loop *loop = &cursor->polls;
    bool goes_on = location_path(location)->class == PATH_POLLING;
    if (goes_on && cursor->has_started) {
        cursor->ideal_ns -= loop->asleep_ns - loop->discounted_ns;
        loop->discounted_ns = loop->asleep_ns;
    }
    if (goes_on && !cursor->call.operations)
        return;
    loop->end_ns = 0;
    if (!goes_on) {
        count_sleep_as_work(cursor, loop);
    } else if (loop->asleep_ns) {
        cursor->useful_ns -= loop->asleep_ns;
        take_back_changes_to_waiting(cursor, loop);
        add_wait_between(context, cursor, loop->path, loop->asleep_ns);
        context_sums(context, loop->path)->between_polls_ns +=
            cursor_scaled(cursor, loop->asleep_ns);
        count_as_waiting(location, loop->path, loop->start_ns, loop->asleep_ns + loop->in_calls_ns);
    }
}

int64_t polls_waiting_ns(const struct location *location, int64_t start_ns, int64_t end_ns)
{
    int64_t polled_until_ns = location->cursor.call.start_ns;
    if (!location->spin_ns || polled_until_ns <= start_ns)
        return end_ns - start_ns;
    double share = MIN((double)location->spin_ns / (double)(polled_until_ns - start_ns), 1);
    return (int64_t)(share * (double)(MIN(end_ns, polled_until_ns) - start_ns)) +
           MAX(end_ns - polled_until_ns, 0);
}
