/*
 * The recorder of one process. It starts when Python or a job does, so that in any other
 * program the preload does nothing. All functions keep errno.
 */
#pragma once

#include "lib/record/interpreter.h"
#include "lib/record/tracks/call_tree.h"
#include "lib/record/tracks/tracks.h"

/* Reads the settings, once. Enough for deciding whether to start. */
void recorder_configure(void);
/* For a library that was loaded only to count: it never starts. */
void recorder_forgo(void);
/* Starts, once. Returns whether this process records. */
bool recorder_start(void);
/* Ends recording normally. Other threads may run on; what they add is no longer wanted. */
void recorder_stop(void);
bool recorder_has_stopped(void);
/* For an episode: starts a recorder that has stopped, as the owner of a spool in this run. */
bool recorder_restart(struct launch run);

/* Says, once, what is wrong with the settings, the spool or the output. One rank calls it. */
void recorder_say_warnings(void);

/* For all threads, from any. To pause or resume twice is to do it once. */
void recorder_set_paused(bool on);
/* Keeps this thread out of the trace from now on. */
void recorder_mute_thread(void);

/* This thread's track even during a pause, or NULL. */
struct track *recorder_own_track(void);
/* The slow part of recorder_track. */
struct track *recorder_resume_thread(enum resuming resuming);

/* This thread's track, or NULL if it does not record now. */
ALWAYS_INLINE struct track *recorder_track_when(enum resuming resuming)
{
    struct track *track = recorder_current_track;
    return LIKELY(track) ? track : recorder_resume_thread(resuming);
}

ALWAYS_INLINE struct track *recorder_track(void)
{
    return recorder_track_when(RESUMING_WITHOUT_GIL);
}

/* The fewest ticks that `run` takes, with its calls kept out of the trace. 0 if unknown. */
int64_t recorder_calibrate(void (*run)(void *), void *argument);
