/* A thread's stretches in a bounded number of blocks, to be drawn. */
#ifndef MPYPROF_OVERVIEW_H
#define MPYPROF_OVERVIEW_H

#include "analysis/timeline/stretches.h"

/* Of several stretches together, the longest class outside MPI and the longest within; or -1. */
struct block {
    int64_t start_ns, end_ns;
    int64_t code, mpi;
    double mpi_share;
};

struct overview {
    const int64_t *class_by_node; /* from 0, or -1; neighbours of one class are joined */
    size_t classes;
    int64_t resolution_ns; /* shorter stretches are mixed into blocks of about this length */
    void (*on_block)(void *context, const struct block *block);
    void *context;
};

/* Gives at most two blocks for each `resolution_ns` of the run. */
bool overview_walk(const struct overview *overview, struct rank_timeline *timeline,
                   const struct thread *thread);

#endif
