/*
 * This module tells how much of each call's own time is idle: spent blocked or asleep on a thread
 * other than the main one. Such time costs the run nothing. If the main thread waits for it, that
 * wait is counted. A wait for the GIL is idle on any thread, since the holder's line has that time.
 */
#pragma once

#include "analysis/lines/line_samples.h"
#include "analysis/timeline/segments.h"

/*
 * Returns a share from 0 to 1 for each node, or NULL when out of memory. The caller frees the
 * array.
 */
double *idle_threads_shares(const struct rank_timeline *timeline,
                            const struct line_samples *samples);
