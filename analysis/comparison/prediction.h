/*
 * This module estimates the runtime on a number of ranks that was not measured.
 *
 * The runtime is a sum of terms: one for each line that clearly grows with the ranks, and one for
 * the rest of each class. A term that does not grow is a fixed part and a part that the ranks
 * share, as in Amdahl's law. A term that grows may level off, or follow log N or N. Two widths
 * cannot tell these laws apart, so the range covers them all; more widths rule some of them out.
 */
#pragma once

#include "analysis/comparison/scaling.h"

#define PREDICTION_EFFICIENCY 0.7

struct prediction {
    int64_t ranks;
    double runtime_s;
    double low_s;
    double high_s;
    double efficiency; /* against the narrowest runs */
    /*
     * This is the most ranks that keep PREDICTION_EFFICIENCY, or TRACE_UNKNOWN if even
     * `searched_ranks` keep it.
     */
    int64_t efficient_ranks;
    int64_t searched_ranks;
};

/* `scaling` has two steps or more. If there can be no prediction, `failure` says why. */
bool prediction_make(struct prediction *prediction, const struct scaling *scaling,
                     const struct runs *runs, int64_t ranks, struct failure *failure);
