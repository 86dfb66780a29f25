/*
 * This module starts and stops the recorder of one process. It starts when Python or a job does, so
 * that in any other program the preload does nothing. All functions keep errno.
 */
#pragma once

#include "lib/record/interpreter.h"
#include "lib/record/tracks/call_tree.h"
#include "lib/record/tracks/tracks.h"

/* Reads the settings, once. That is enough for deciding whether to start. */
void recorder_configure(void);
/* Keeps the recorder from ever starting, in a library that was loaded only to count. */
void recorder_forgo(void);
/* Starts the recorder, once. It returns whether this process records. */
bool recorder_start(void);
/* Ends recording normally. Other threads may run on; what they add is no longer wanted. */
void recorder_stop(void);
bool recorder_has_stopped(void);
/*
 * Starts a recorder that has stopped, for an episode. The process becomes the owner of a spool in
 * `run`.
 */
bool recorder_restart(struct launch run);

/* Says, once, what is wrong with the settings, the spool or the output. One rank calls it. */
void recorder_say_warnings(void);

/*
 * Pauses or resumes all threads, and any thread may call. To pause or resume twice is to do it
 * once.
 */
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
    if (LIKELY(track))
        return track;
    return recorder_resume_thread(resuming);
}

ALWAYS_INLINE struct track *recorder_track(void)
{
    return recorder_track_when(RESUMING_WITHOUT_GIL);
}

/*
 * Returns the fewest ticks that `run` takes, or 0 if that is unknown. The calls that `run` makes
 * stay out of the trace.
 */
int64_t recorder_calibrate(void (*run)(void *), void *argument);
