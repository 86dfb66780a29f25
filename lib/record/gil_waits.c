#include "lib/record/gil_waits.h"

#include "lib/process/guard.h"
#include "lib/record/names/functions.h"
#include "lib/record/pause.h"
#include "lib/record/recorder.h"

#include <sys/param.h>

static uint32_t waiting_function;
static _Atomic int waiting_threads;

void gil_waits_start(void)
{
    waiting_function = functions_intern(FUNCTION_GIL, GIL_WAIT_NAME, "", 0, "");
}

void gil_waits_leave_parent(void)
{
    waiting_threads = 0;
}

/* A wait within an intercepted call, as for a callback of MPI's, stays a part of that call. */
static struct track *track_for_wait(void)
{
    if (pause_is_on)
        return NULL;
    struct track *track = recorder_current_track;
    if (!track)
        track = recorder_own_track();
    if (!track || track->shared->paused_ticks || (track->top->function & FRAME_SPAN))
        return NULL;
    return track;
}

struct gil_wait gil_waits_begin(void)
{
    struct gil_wait wait = {.start_ticks = clock_ticks()};
    waiting_threads++;
    if (guard.in_recorder)
        return wait;
    GUARD_SCOPE();
    struct track *track = track_for_wait();
    if (track)
        wait.node = call_tree_find_counted(track, track->top->node, waiting_function, false);
    if (wait.node) {
        wait.track = track;
        atomic_store_explicit(&track->shared->awaits_gil, true, memory_order_relaxed);
    }
    return wait;
}

void gil_waits_end(const struct gil_wait *wait, int64_t latest_ticks)
{
    waiting_threads--;
    struct track *track = wait->track;
    if (!track || track != tracks_own_track)
        return;
    struct spool_track *shared = track->shared;
    atomic_store_explicit(&shared->awaits_gil, false, memory_order_relaxed);
    if (latest_ticks < wait->start_ticks || shared->paused_ticks || recorder_has_stopped())
        return;
    GUARD_SCOPE();
    int64_t now_ticks = clock_ticks();
    /* A signal handler may have recorded a call meanwhile. */
    int64_t start_ticks = MAX(wait->start_ticks, shared->last_ticks);
    int64_t end_ticks = MAX(MIN(now_ticks, latest_ticks), start_ticks);
    struct spool_node *node = spool_at(wait->node);
    call_tree_charge_time(shared, spool_at(track->top->node), start_ticks);
    call_tree_charge_time(shared, node, end_ticks);
    node->inclusive_ticks += end_ticks - start_ticks;
    node->calls++;
}

bool gil_waits_include(const struct track *track)
{
    return track && atomic_load_explicit(&track->shared->awaits_gil, memory_order_relaxed) &&
           interpreter.gil_holder();
}

bool gil_waits_are_for(uintptr_t python_state)
{
    return waiting_threads > 0 && python_state && interpreter.gil_holder() == python_state;
}
