/*
 * This module adds counters and FLOP counts to a profile, from one source at a time, and works out
 * what follows from them.
 */
#pragma once

#include "analysis/totals/profile.h"

/* Adds the counts to a computed profile. All the functions below need this first. */
bool flops_compute(struct profile *profile);
/* Takes another run's counts, matching functions by name. It needs `with_each_rank`. */
bool flops_copy(struct profile *profile, const struct profile *other);

enum flops_source flops_source_of(const struct profile *profile,
                                  const struct function_profile *function);
/* Returns "double" or "single" if some rank's counters saw that precision alone, or else NULL. */
const char *flops_only_precision(const struct profile *profile);
/* Returns whether the counts say enough about the run to be given columns. */
bool flops_are_notable(const struct profile *profile);
/*
 * Returns whether some rank's count is unknown, because threads without counters did part of its
 * work.
 */
bool flops_miss_threads(const struct profile *profile);
/* Returns whether the ranks' counts are the model's, and some kernel's calls are an estimate. */
bool flops_of_ranks_are_estimates(const struct profile *profile);
bool flops_have_real_times(const struct profile *profile);

/* Returns a rank's FLOPs for each second of its useful time, or NaN if they are unknown. */
double flops_per_s(const struct profile *profile, const struct rank_profile *rank);

/*
 * This compares the slowest rank with the mean, in one function or with NULL in all. The ratios are
 * NaN if unknown.
 */
struct flops_comparison {
    double work_ratio;
    double speed_ratio;
    enum { WORK_UNKNOWN, WORK_MORE, WORK_SLOWER, WORK_BOTH } cause;
};

struct flops_comparison flops_compare(const struct profile *profile,
                                      const struct function_profile *function, double time_ratio);

/*
 * A point sets a kernel under one thread's ceiling for its precision. The ceiling is NaN if it was
 * not measured.
 */
struct roofline_point {
    double flops_per_byte;
    double flops_per_s;
    double ceiling_per_s;
    bool bound_by_memory;
};

struct roofline_ceilings {
    double flops_per_s; /* a mean over the ranks */
    double bytes_per_s; /* a mean over the ranks */
};

struct roofline_ceilings flops_ceilings(const struct profile *profile);
/* Returns false unless the function is a kernel with a count. */
bool flops_roofline(const struct profile *profile, const struct function_profile *function,
                    struct roofline_point *point);
