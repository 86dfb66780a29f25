#include "lib/record/budget/long_calls.h"

#include "lib/record/tracks/timeline.h"

#include <sys/param.h>

/*
 * Neither side waits for the other. A call that is not handed over now may be handed over at the
 * next sample.
 */
static bool try_lock(struct long_calls *calls)
{
    return !atomic_exchange_explicit(&calls->is_locked, true, memory_order_acquire);
}

static void unlock(struct long_calls *calls)
{
    atomic_store_explicit(&calls->is_locked, false, memory_order_release);
}

void long_calls_note(struct track *track, uint32_t depth, struct long_call call)
{
    struct long_calls *calls = &track->long_calls;
    if (!try_lock(calls))
        return;
    calls->by_depth[depth] = call;
    calls->count = MAX(calls->count, depth + 1);
    unlock(calls);
    /* This takes the thread's next entry or exit off the hot path. */
    track->counted_seen = MAX(track->counted_seen, 1);
}

void long_calls_list(struct track *track, int64_t until_ticks)
{
    struct long_calls *calls = &track->long_calls;
    if (!try_lock(calls))
        return;
    int64_t since_ticks = MAX(calls->listed_ticks, track->shared->last_ticks);
    for (; calls->count; calls->count--) {
        struct long_call *call = &calls->by_depth[calls->count - 1];
        int64_t start_ticks = MAX(call->first_ticks, since_ticks);
        int64_t end_ticks = MIN(call->last_ticks, until_ticks);
        if (call->node && end_ticks - start_ticks > MAX(track->min_ticks, 0) &&
            end_ticks >= calls->listed_ticks) {
            timeline_add_call(track, RECORD_CONTINUED, call->node, start_ticks, end_ticks);
            calls->listed_ticks = end_ticks;
        }
        call->node = 0;
    }
    unlock(calls);
}
