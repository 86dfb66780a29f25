/* This module merges a thread's segments into few enough blocks to draw. */
#pragma once

#include "analysis/timeline/segments.h"

/*
 * A block joins neighbouring segments. `code` and `mpi` are the longest groups outside and in MPI,
 * or -1.
 */
struct block {
    int64_t start_ns;
    int64_t end_ns;
    int64_t code;
    int64_t mpi;
    double mpi_share;
};

struct overview {
    const int64_t *group_by_node; /* nodes that are drawn alike share a number; -1 if hidden */
    size_t groups;
    int64_t resolution_ns; /* shorter segments are merged into blocks of about this length */
    void (*on_block)(void *context, const struct block *block);
    void *context;
};

/* Gives at most two blocks for each `resolution_ns` of the run. */
bool overview_walk(const struct overview *overview, struct rank_timeline *timeline,
                   const struct thread *thread);
