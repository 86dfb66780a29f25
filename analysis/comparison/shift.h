/*
 * This module estimates how far one set of measurements lies from another, with no model of the
 * noise.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct measurements {
    double *values; /* both functions below sort them */
    size_t count;
};

struct shift {
    double before; /* the median */
    double after;  /* the median */
    /* These are the bounds on after - before. They are NaN if a side has fewer than two values. */
    double low;
    double high;
    double confidence;
};

double shift_median(struct measurements measurements);

/*
 * The interval is the one that the Mann-Whitney test gives. With few values it cannot reach the
 * confidence that is wanted, and is then the widest there is. Returns false when out of memory.
 */
bool shift_estimate(struct shift *shift, struct measurements before, struct measurements after,
                    double confidence);
