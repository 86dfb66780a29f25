/*
 * This module finds one rank's main loop, from the calls that recur on its main thread's timeline.
 */
#pragma once

#include "analysis/timeline/holes.h"
#include "analysis/timeline/segments.h"

struct main_loop {
    struct interval interval;
    int64_t node;          /* the call that marks a step */
    int64_t steps;         /* 0 if there is no loop */
    ARRAY(int64_t) starts; /* of the marking calls that are on the timeline, in ns */
    interval_set holes;    /* of the main thread, in which `starts` lacks steps */
};

/* Free `starts` either way. On failure the trace says why. */
bool main_loop_find(struct main_loop *loop, struct rank_timeline *timeline,
                    const struct thread *main_thread);
