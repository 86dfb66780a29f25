/*
 * This module keeps a thread's clocks in the scenarios of a what-if replay. Each clock is kept as
 * its lead over the measured time, so a scenario that changes nothing gives exactly the measured
 * run. Of a call that communicates, only the transfer is kept: the time after the last of its other
 * sides had arrived.
 */
#pragma once

#include "analysis/what_if/factors.h"

#include <math.h>

/* This is a moment, as each scenario would have it. */
struct scenario_times {
    double ns[SCENARIOS];
};

struct scenario_clocks {
    int64_t from_ns;  /* the start of the rank's span */
    int64_t until_ns; /* its end; nothing is changed outside the span */
    double delay_ns[SCENARIOS];
    /* A stretch of a large trace stands for `scale` times its length, and so does its delay. */
    double scale;
    double delay_before_ns[SCENARIOS]; /* as the stretch began */
    double further_ns[SCENARIOS];      /* for what the earlier stretches stand for */
};

/* Sets times that are earlier than any moment. */
static inline void scenario_times_set_never(struct scenario_times *times)
{
    for (int i = 0; i < SCENARIOS; i++)
        times->ns[i] = -INFINITY;
}

static inline void scenario_times_take_later(struct scenario_times *restrict times,
                                             const struct scenario_times *restrict other)
{
    for (int i = 0; i < SCENARIOS; i++)
        times->ns[i] = MAX(other->ns[i], times->ns[i]);
}

static inline void scenario_clocks_read(const struct scenario_clocks *restrict clocks,
                                        int64_t measured_ns, struct scenario_times *restrict times)
{
    for (int i = 0; i < SCENARIOS; i++)
        times->ns[i] = (double)measured_ns + clocks->delay_ns[i];
}

/* Call this before any change to the delays, and with a scale of 1 at the end. */
static inline void scenario_clocks_set_scale(struct scenario_clocks *clocks, double scale)
{
    if (scale == clocks->scale)
        return;
    for (int i = 0; i < SCENARIOS; i++) {
        clocks->further_ns[i] +=
            (clocks->scale - 1) * (clocks->delay_ns[i] - clocks->delay_before_ns[i]);
        clocks->delay_before_ns[i] = clocks->delay_ns[i];
    }
    clocks->scale = scale;
}

/*
 * In a hole the threads met unseen. A lead that one of them kept beyond it would be made good in
 * the next stretch, and count at that stretch's scale.
 */
static inline void scenario_clocks_pass_hole(struct scenario_clocks *clocks)
{
    scenario_clocks_set_scale(clocks, 1);
    for (int i = 0; i < SCENARIOS; i++) {
        clocks->further_ns[i] += clocks->delay_ns[i];
        clocks->delay_ns[i] = 0;
        clocks->delay_before_ns[i] = 0;
    }
}

/*
 * Moves the clocks for `ns` of a path's own time, spent somewhere between two times on the trace's
 * own clock.
 */
static inline void scenario_clocks_work(struct scenario_clocks *clocks,
                                        const struct growth_shares *growth, int64_t start_ns,
                                        int64_t end_ns, int64_t ns)
{
    int64_t from_ns = MAX(start_ns, clocks->from_ns);
    int64_t until_ns = MIN(end_ns, clocks->until_ns);
    for (; from_ns < until_ns; growth++) {
        if (growth->until_ns <= from_ns)
            continue;
        int64_t to_ns = MIN(growth->until_ns, until_ns);
        double within_ns = (double)ns * (double)(to_ns - from_ns) / (double)(end_ns - start_ns);
        for (int i = 0; i < SCENARIOS; i++)
            clocks->delay_ns[i] += within_ns * growth->of[i];
        from_ns = to_ns;
    }
}
