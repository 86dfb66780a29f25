/*
 * This module estimates a thread's counters over time. The trace has them by call path only, so
 * each path's count is spread evenly over its time: the curve is an estimate, and its last value is
 * exact.
 */
#pragma once

#include "analysis/timeline/segments.h"

typedef void point_visitor(void *context, const char *counter, bool is_first, int64_t at_ns,
                           int64_t value);

/* Visits one counter after another, with points at least `step_ns` apart. */
bool counter_curves_walk(struct rank_timeline *timeline, const struct thread *thread,
                         int64_t step_ns, point_visitor *visit, void *context);
