/*
 * This module reads each thread's counters. They are read at an entry or exit once enough time has
 * passed since the last read, and the difference goes to the call that was innermost: a short
 * call's share is an estimate, a thread's total is exact. Threads without a track, such as BLAS's
 * workers, are not counted. So the spool also tells how much of the processor time the counts
 * cover.
 */
#pragma once

#include "lib/counters/papi_events.h"
#include "lib/record/tracks/track.h"

/* Chooses the events, once. What is missing is told in their note, and in `settings.warnings`. */
const struct event_list *counters_choose(void);
/* Describes the events in the spool, with the kernels' model as one more. */
void counters_start(void);
/* The parent's counters do not follow a fork. */
void counters_leave_parent(void);

/* These run on the track's own thread. */
void counters_open_track(struct track *track);
void counters_close_track(struct track *track);
void counters_charge(struct track *track, struct spool_node *node);
void counters_add_model(const struct track *track, struct spool_node *node, int64_t flops);
/*
 * A thread of mpyprof's own calls this, since its processor time so far is none of the program's
 * work.
 */
void counters_cover_own_thread(void);
/* Discards what has been counted since the last read. */
void counters_skip(struct track *track);

/* Makes the next entry or exit read the counters, so that a region's counts are exact. */
ALWAYS_INLINE void counters_read_next(struct track *track)
{
    if (UNLIKELY(track->counters_due_ticks != INT64_MAX))
        track->counters_due_ticks = INT64_MIN;
}
