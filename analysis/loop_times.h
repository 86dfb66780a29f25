/* The functions' times on one rank within an interval, and without those of idle threads. */
#pragma once

#include "analysis/timeline/segments.h"

struct loop_time {
    double calls, time_s, exclusive_s; /* the second includes callees, but not MPI */
};

/*
 * Adds to `within` and to `all`, which are by function. Without an interval, no events are read.
 * On failure the trace says why.
 */
bool loop_times_add(struct loop_time *within, struct loop_time *all, struct rank_timeline *timeline,
                    const struct interval *interval);
