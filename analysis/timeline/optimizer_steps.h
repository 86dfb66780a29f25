/*
 * This module defines a step of training, both for the main loop and for the table of training
 * steps.
 */
#pragma once

#include "analysis/timeline/segments.h"

/*
 * Returns the range whose calls end the steps, which is the most called optimizer's. Returns NULL
 * if there is none.
 */
const struct function_profile *optimizer_steps_marker(const struct profile *profile);

/*
 * Returns how many steps the marker's calls make on one thread. A step has several calls if it has
 * several optimizers of the class. This moves the timeline's reader. On failure the trace says why.
 */
int64_t optimizer_steps_count(struct rank_timeline *timeline, const struct thread *thread,
                              const struct function_profile *marker);
/* Returns how many of `calls` make one of `steps`. */
static inline size_t optimizer_steps_group(size_t calls, int64_t steps)
{
    if (steps > 0 && calls && calls % (size_t)steps == 0)
        return calls / (size_t)steps;
    return 1;
}
