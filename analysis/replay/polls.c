#include "analysis/replay/polls.h"

enum { LONGEST_SPIN_STEP_NS = 50000 }; /* polls further apart have work or sleep between them */

static void count_as_work(struct cursor *cursor, struct poll_loop loop)
{
    int32_t caller = cursor->paths->list.items[loop.path].parent;
    cursor->ideal_ns += loop.between_ns;
    cursor_spend(cursor,
                 caller < 0 ? activity_of(loop.path, true)
                            : activity_of(cursor->paths->list.items[caller].charged_to, false),
                 loop.start_ns, loop.end_ns, loop.between_ns);
}

static void count_as_waiting(struct location *location, struct poll_loop loop)
{
    if (!location->spin_ns) {
        location->spin_start_ns = loop.start_ns;
        location->spin_path = loop.path;
    }
    location->spin_ns += loop.end_ns - loop.start_ns;
}

/* Only where Python's calls are traced would work between the polls have been seen. */
static bool shows_no_work(const struct replay_context *context, const struct location *location)
{
    int32_t parent = location_path(location)->parent;
    const struct path *caller = parent < 0 ? NULL : &location->cursor.paths->list.items[parent];
    return caller && !location->cursor.by_samples && !caller->has_unlisted_work &&
           context->profile->functions[caller->function].kind == FUNCTION_PYTHON;
}

void polls_note(struct replay_context *context, struct location *location)
{
    struct cursor *cursor = &location->cursor;
    const struct event *call = &cursor->call;
    int64_t span_ns = call->end_ns - call->start_ns,
            in_mpi_ns = (int64_t)(location_path(location)->call_ns * (double)call->calls);
    in_mpi_ns = call->calls > 1 && in_mpi_ns < span_ns ? in_mpi_ns : span_ns;
    bool spins = call->calls > 1 && span_ns / call->calls < LONGEST_SPIN_STEP_NS;
    struct poll_loop loop = {call->start_ns, call->end_ns, span_ns - in_mpi_ns,
                             (int32_t)call->node},
                     *slow = &location->slow_polls;
    context_sums(context, loop.path)->wait_ns[WAIT_POLLING] +=
        cursor_scaled(cursor, spins ? span_ns : in_mpi_ns);
    if (spins) {
        cursor->ideal_ns += loop.between_ns;
        count_as_waiting(location, loop);
    } else if (slow->end_ns) {
        slow->end_ns = loop.end_ns;
        slow->between_ns += loop.between_ns;
    } else if (shows_no_work(context, location)) {
        *slow = loop;
        cursor->ran_code = false;
    } else {
        count_as_work(cursor, loop);
        location->spin_ns = call->calls == 1 ? location->spin_ns : 0;
    }
}

/* A loop that calls nothing else, and goes on until a poll succeeds, is there to wait. */
void polls_settle(struct replay_context *context, struct location *location)
{
    struct cursor *cursor = &location->cursor;
    struct poll_loop loop = location->slow_polls;
    const struct path *next = location_path(location);
    bool goes_on = next->class == PATH_POLLING && !cursor->ran_code &&
                   next->parent == cursor->paths->list.items[loop.path].parent;
    /* The pause after a run of polls lies in no event, and has been counted as work. */
    int64_t pause_ns = cursor->call.start_ns - loop.end_ns;
    if (goes_on && cursor->call.node == loop.path && pause_ns > LONGEST_SPIN_STEP_NS) {
        loop.end_ns += pause_ns;
        loop.between_ns += pause_ns;
        cursor->ideal_ns -= cursor->has_started ? pause_ns : 0;
    }
    location->slow_polls = loop;
    if (goes_on && !cursor->call.operations)
        return;
    location->slow_polls.end_ns = 0;
    if (goes_on && loop.between_ns) {
        struct call_sums *sums = context_sums(context, loop.path);
        sums->wait_ns[WAIT_POLLING] += cursor_scaled(cursor, loop.between_ns);
        sums->between_polls_ns += cursor_scaled(cursor, loop.between_ns);
        count_as_waiting(location, loop);
    } else if (loop.between_ns) {
        count_as_work(cursor, loop);
        location->spin_ns = 0;
    }
}
