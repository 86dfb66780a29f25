/*
 * Moments at which the ranks are known to have met: some of the program's own collectives on
 * MPI_COMM_WORLD. They reveal drift, without a message of ours while the program runs.
 * MPI lets one thread at a time into such a call, so there is no lock.
 */
#pragma once

#include "lib/spool/spool.h"

enum { CLOCK_ANCHORS_DENSE = 24, CLOCK_ANCHORS_MAX = 64 };

struct clock_anchors {
    int64_t count;
    struct {
        int64_t entry_ns, exit_ns;
    } met[CLOCK_ANCHORS_MAX];
};

void clock_anchors_offer(int64_t entry_ticks, int64_t exit_ticks);
struct clock_anchors clock_anchors_on(const struct clock_map *map);

/* Tilts `map` about its origin if this rank's meetings could otherwise not have been `reference`'s.
 */
void clock_anchors_correct(struct clock_map *map, const struct clock_anchors *reference);
