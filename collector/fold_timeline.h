/*
 * This module appends the timelines of children that have ended to the tracks of a fold. Once the
 * tracks fill their room, a call has to last ever longer to be kept, so that they never take much
 * over twice the room.
 */
#pragma once

#include "collector/fold_totals.h"

struct fold_timeline {
    int events_file;
    int64_t room_bytes;
    ARRAY(struct spool_record *) tails; /* by track: a buffer of the records that are in no block */
};

/* Takes the tails out of a fold that was just loaded or begun. The caller closes the file. */
bool fold_timeline_start(struct fold_timeline *timeline, const struct fold *fold, int events_file,
                         int64_t room_bytes);
/*
 * Call this after fold_totals_add. If `keeps` is false, it only notes that the child's events are
 * left out.
 */
bool fold_timeline_add(struct fold_timeline *timeline, struct fold *fold, struct process *child,
                       const struct fold_places *places, bool keeps);
void fold_timeline_free(struct fold_timeline *timeline);
