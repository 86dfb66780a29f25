/*
 * This module estimates what the kept parts of a thinned timeline stand for, in a process that uses
 * a device. Who waited for what is known only where none of the process's tracks has a hole.
 * Between the first hole and the last, such time is a sample of the rest. The total of each call
 * that waits is exact, so the sample only has to share that total out.
 */
#pragma once

#include "analysis/devices/derived_rank.h"
#include "analysis/timeline/holes.h"

struct kept_time {
    interval_set holes;   /* of all the process's tracks; empty for a whole timeline */
    double *wait_weights; /* by measured node; 0 for a node that is no wait */
    size_t nodes;
    double other_weight;
    int64_t unsampled_ns; /* in waits of which the sample holds nothing */
};

/* Zero-initialise `kept`, and free it either way. On failure the trace says why. */
bool kept_time_read(struct kept_time *kept, const struct derived_rank *rank,
                    const struct thread *main_thread);
void kept_time_free(struct kept_time *kept);

/*
 * Returns the time for which an interval stands, if the main thread spends it in `node`. A `node`
 * of -1 means no call.
 */
int64_t kept_time_weigh_ns(const struct kept_time *kept, int64_t node, struct interval interval);
