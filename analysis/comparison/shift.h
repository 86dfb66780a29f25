/* How far one set of measurements lies from another, with no model of the noise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct measurements {
    double *values; /* are sorted by either function */
    size_t count;
};

struct shift {
    double before, after; /* medians */
    double low, high;     /* bounds on after - before; NaN with fewer than two values on a side */
    double confidence;
};

double shift_median(struct measurements measurements);

/*
 * The interval is the one that the Mann-Whitney test gives. With few values it cannot reach the
 * confidence that is wanted, and is then the widest there is. False when out of memory.
 */
bool shift_estimate(struct shift *shift, struct measurements before, struct measurements after,
                    double confidence);
