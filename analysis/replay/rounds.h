/* The ranks' work in each occurrence of a region, or between collectives of all ranks. */
#ifndef MPYPROF_ROUNDS_H
#define MPYPROF_ROUNDS_H

#include "common/map.h"

struct rounds {
    int64_t function; /* of the region; -1 for the intervals between collectives */
    int64_t members;  /* ranks that take part */

    int64_t count, changes; /* of whole rounds; and of the slowest rank from one to the next */
    double imbalance_ns;    /* the sum of each round's max - mean */
    double standing_ns;     /* max - mean of the ranks' sums, once finished */

    int64_t last_slowest;
    struct map open;   /* by number */
    struct map shares; /* by rank */
};

/* Adds to the rank's present round or, if it `begins` one, ends that first. False when out of
 * memory. */
bool rounds_add(struct rounds *rounds, int64_t rank, int64_t ns, bool begins);
/* Also frees what is held. */
void rounds_finish(struct rounds *rounds);

#endif
