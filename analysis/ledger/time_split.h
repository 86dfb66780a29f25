/*
 * This module tells how the threads' time divides in a sampled run, and among which libraries. Its
 * figures are means over the ranks.
 */
#pragma once

#include "analysis/ledger/ledger.h"

struct library_time {
    const char *name;
    double time_s;
    double unnamed_s;
    int64_t unnamed_samples; /* of all ranks */
};

struct time_split {
    double python_s;
    double native_s;
    double blocked_s;
    double mpi_s;
    double unsampled_s;
    double total_s;
    int64_t samples;
    int64_t samples_cut;
    ARRAY(struct library_time) libraries; /* the longest first */
};

/* Sums the ledger by class. Zero-initialise the split; it may be computed again. */
bool time_split_compute(struct time_split *split, const struct profile *profile,
                        const struct ledger *ledger);
