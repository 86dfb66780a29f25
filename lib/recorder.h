/*
 * The recorder of one process. It starts when Python or MPI does, so that in any other
 * program the preload does nothing. All functions keep errno.
 */
#ifndef MPYPROF_RECORDER_H
#define MPYPROF_RECORDER_H

#include "lib/call_tree.h"
#include "lib/interpreter.h"
#include "lib/lanes.h"

/* Reads the settings, once. Enough for deciding whether to start. */
void recorder_configure(void);
/* For a library that was loaded only to count: it never starts. */
void recorder_forgo(void);
/* Starts, once. Returns whether this process records. */
bool recorder_start(void);
/* Ends recording in good order. Other threads may run on; what they add is no longer wanted. */
void recorder_stop(void);
bool recorder_has_stopped(void);

/* Says, once, what is wrong with the settings, the spool or the output. One rank calls it. */
void recorder_say_warnings(void);

/* `secondary`: this world was spawned, and so leaves the trace's name to its parent. */
void recorder_mpi_started(int rank, int ranks, bool secondary, const char *library);
void recorder_mpi_finalizing(void);

/* This thread's lane even during a pause, or NULL. */
struct lane *recorder_own_lane(void);
/* The slow part of recorder_lane. */
struct lane *recorder_wake(enum waking waking);

/* This thread's lane, or NULL if it does not record now. */
ALWAYS_INLINE struct lane *recorder_lane(void)
{
    struct lane *lane = recorder_current_lane;
    return LIKELY(lane) ? lane : recorder_wake(WAKING_WITHOUT_GIL);
}

/* The fewest ticks that `run` takes, with its calls kept out of the trace. 0 if unknown. */
int64_t recorder_rehearse(void (*run)(void *), void *argument);

#endif
