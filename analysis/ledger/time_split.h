/* Of a sampled run: how its threads' time divides, and among which libraries. Means over ranks. */
#pragma once

#include "analysis/ledger/ledger.h"

struct library_time {
    const char *name;
    double time_s, unnamed_s;
};

struct time_split {
    double python_s, native_s, blocked_s, mpi_s, unsampled_s, total_s;
    int64_t samples, samples_cut;
    ARRAY(struct library_time) libraries; /* the longest first */
};

/* Sums the ledger by class. Zero-initialise the split; it may be computed again. */
bool time_split_compute(struct time_split *split, const struct profile *profile,
                        const struct ledger *ledger);
