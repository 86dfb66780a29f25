/* The ranks' work in each occurrence of a region, or between collectives of all ranks. */
#ifndef MPYPROF_ROUNDS_H
#define MPYPROF_ROUNDS_H

#include "analysis/replay/post.h"
#include "common/map.h"

struct rounds {
    int64_t function; /* of the region; -1 for the intervals between collectives */
    int64_t members;  /* ranks that take part */
    int64_t most;     /* later rounds are left out */

    /* On member 0 of the team. */
    int64_t count, changes; /* of whole rounds; and of the slowest rank from one to the next */
    double imbalance_ns;    /* the sum of each round's max - mean */
    int64_t last_slowest;
    struct round {
        int64_t members, sum_ns, max_ns, slowest;
    } total; /* of the ranks' sums, once finished */

    struct map open;   /* by number */
    struct map shares; /* by rank */
};

/* Adds to the rank's present round or, if it `begins` one, ends that first. False when out of
 * memory. */
bool rounds_add(struct rounds *rounds, int64_t rank, int64_t ns, bool begins);

/* Other members hand what they have to member 0, which finds the rounds by `index` in `all`. */
void rounds_tell(struct rounds *rounds, int64_t index, struct post *post);
bool rounds_hear(struct rounds *all, const struct letter *letter);
/* Ends each rank's last round. */
bool rounds_finish(struct rounds *rounds, int64_t index, struct post *post);
void rounds_free(struct rounds *rounds);

static inline double round_imbalance_ns(const struct round *round)
{
    return round->members ? (double)round->max_ns - (double)round->sum_ns / (double)round->members
                          : 0;
}

#endif
