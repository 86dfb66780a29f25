/*
 * This module measures load imbalance over time. A round is one occurrence of a region, or the time
 * between two collectives of all ranks; the ranks' useful times are compared within each.
 */
#pragma once

#include "common/map.h"

struct mailbox;
struct packet;

struct rounds {
    int64_t function; /* of the region; -1 for the rounds between collectives */
    int64_t members;  /* ranks that take part */
    int64_t most;     /* later rounds are left out */

    /* Process 0 has these results. */
    int64_t count;       /* rounds that all members have ended */
    int64_t changes;     /* of the slowest rank, from one round to the next */
    double imbalance_ns; /* the sum of each round's max - mean */
    int64_t last_slowest;
    struct round {
        int64_t members;
        int64_t sum_ns;
        int64_t max_ns;
        int64_t slowest;
    } total; /* as if all rounds were one */

    struct map open;   /* rounds, by number */
    struct map shares; /* each rank's present round, by rank */
};

/*
 * Adds to the rank's present round, or to a new one if it `begins`. Returns false when out of
 * memory.
 */
bool rounds_add(struct rounds *rounds, int64_t rank, int64_t ns, bool begins);

/* Passes ended rounds to process 0, where rounds_receive finds them by `index` in `all`. */
void rounds_flush(struct rounds *rounds, int64_t index, struct mailbox *mailbox);
bool rounds_receive(struct rounds *all, const struct packet *packet);
/* Ends each rank's last round, and flushes. */
bool rounds_finish(struct rounds *rounds, int64_t index, struct mailbox *mailbox);
void rounds_free(struct rounds *rounds);

static inline double round_imbalance_ns(const struct round *round)
{
    if (!round->members)
        return 0;
    return (double)round->max_ns - (double)round->sum_ns / (double)round->members;
}
