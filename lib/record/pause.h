/*
 * Pausing, for all threads at once and at no cost to the hot path: a pause takes every thread's
 * current track away. When the thread next meets the recorder, the calls that were running are
 * ended at the pause, and those that are running now are continued from its end.
 */
#pragma once

#include "lib/record/interpreter.h"

extern HIDDEN atomic_bool pause_is_on;

/* Any thread may call. To pause, it gives its current track, if it has one. */
void pause_set(bool on, struct track *own);

/* These two run on the track's own thread. Makes the track current, unless the pause goes on. */
bool pause_wake(struct track *track, enum waking waking);
/* Ends the calls that a pause has cut off, if any. */
void pause_settle(struct track *track);

/* While the stack is rebuilt: continues the open regions that lay on at most so many calls. */
void pause_continue_regions(struct track *track, uint32_t calls_below, int64_t since_ticks);

/* The rank's span begins or ends now, and only pauses within it count. */
void pause_begin_span(int64_t now_ticks);
void pause_end_span(int64_t now_ticks);
