/*
 * This module pauses all threads at once, at no cost to the hot path: a pause clears every thread's
 * current track. When the thread next calls the recorder, the calls that were running are ended at
 * the pause's start, and those that are running now are continued from its end.
 */
#pragma once

#include "lib/record/interpreter.h"

extern HIDDEN atomic_bool pause_is_on;

/* Any thread may call. When pausing, `own` is its current track, if it has one. */
void pause_set(bool on, struct track *own);

/*
 * Makes the track current, unless the pause goes on. This function and the next run on the track's
 * own thread.
 */
bool pause_resume_track(struct track *track, enum resuming resuming);
/* Ends the calls that a pause has cut off, if any. */
void pause_end_calls(struct track *track);

/*
 * Notes how many calls lie below each region, or each of `stack`'s unless that is NULL, so that it
 * can be put back between the same two.
 */
void pause_note_region_depths(struct track *track, const void *stack);
/*
 * Continues the open regions that lay on at most `calls_below` calls. It is called while the stack
 * is rebuilt.
 */
void pause_continue_regions(struct track *track, uint32_t calls_below, int64_t since_ticks);

/* The measured part of the run begins or ends now; only pauses within it are added up. */
void pause_begin_interval(int64_t now_ticks);
void pause_end_interval(int64_t now_ticks);
void pause_continue_interval(int64_t now_ticks);
/* This is called before an episode, which begins without a pause, and with no calls to continue. */
void pause_forget(void);
