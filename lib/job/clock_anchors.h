/*
 * This module finds clock drift from the entry and exit times of some of the program's own
 * collectives over all ranks, so that we send no message while the program runs. One thread at a
 * time may be in such a collective, so there is no lock.
 */
#pragma once

#include "lib/spool/spool.h"

enum { CLOCK_ANCHORS_DENSE = 24, CLOCK_ANCHORS_MAX = 64 };

struct clock_anchors {
    int64_t count;
    struct {
        int64_t entry_ns;
        int64_t exit_ns;
    } calls[CLOCK_ANCHORS_MAX];
};

void clock_anchors_offer(int64_t entry_ticks, int64_t exit_ticks);
/*
 * Returns the place for the times of the collective that is being issued, or NULL. It serves a job
 * that ends apart, where the collector does the fitting.
 */
struct spool_clock_anchor *clock_anchors_reserve(void);

struct clock_anchors clock_anchors_on(const struct clock_map *map);

/* Corrects the drift so that no collective ends on this rank before it began on `reference`. */
void clock_anchors_correct(struct clock_map *map, const struct clock_anchors *reference);
