/*
 * This module chooses the stretches in which a thinned timeline is replayed. A time in which no
 * replayed thread has a hole is a window, and each window also stands for half of the hole on
 * either side. The ends of stalls count exactly once, whether they lie in a window or in a hole.
 */
#pragma once

#include "analysis/replay/stretches.h"

struct kept_request {
    const float *weights; /* by rank: 0 for one that is not replayed. NULL if all are */
    double window_share;  /* so much of each window is replayed */
};

/*
 * Leaves `stretches` empty if no replayed thread has a hole. Otherwise sets `share` to the part of
 * the run, without its stalls, that is replayed. On failure the trace says why.
 */
bool kept_stretches_choose(stretch_list *stretches, double *share, struct trace *trace,
                           struct kept_request request);
