/* A profile's counters and FLOP counts, from one source at a time, and what follows from them. */
#pragma once

#include "analysis/totals/profile.h"

/* Adds them to a computed profile. All that follows needs this first. */
bool flops_compute(struct profile *profile);
/* Takes another run's counts, matching functions by name. It needs `with_each_rank`. */
bool flops_copy(struct profile *profile, const struct profile *other);

enum flops_source flops_source_of(const struct profile *profile,
                                  const struct function_profile *function);
/* "double" or "single" if some rank's counters saw that precision alone; otherwise NULL. */
const char *flops_only_precision(const struct profile *profile);
/* Whether they say enough about the run to be given columns. */
bool flops_are_notable(const struct profile *profile);
/* Whether some rank's count is unknown, because threads without counters did part of its work. */
bool flops_miss_threads(const struct profile *profile);
/* Whether the ranks' counts are the model's, and some kernel's calls are an estimate. */
bool flops_of_ranks_are_estimates(const struct profile *profile);
bool flops_have_real_times(const struct profile *profile);

/* Over its useful time; NaN if unknown. */
double flops_per_s(const struct profile *profile, const struct rank_profile *rank);

/* The slowest rank against the mean, in one function or with NULL in all. NaN if unknown. */
struct flops_comparison {
    double work_ratio, speed_ratio;
    enum { WORK_UNKNOWN, WORK_MORE, WORK_SLOWER, WORK_BOTH } cause;
};

struct flops_comparison flops_compare(const struct profile *profile,
                                      const struct function_profile *function, double time_ratio);

/* A kernel under one thread's ceiling for its precision, which is NaN if it was not measured. */
struct roofline_point {
    double flops_per_byte, flops_per_s, ceiling_per_s;
    bool bound_by_memory;
};

struct roofline_ceilings {
    double flops_per_s, bytes_per_s; /* means over the ranks */
};

struct roofline_ceilings flops_ceilings(const struct profile *profile);
/* False unless it is a kernel with a count. */
bool flops_roofline(const struct profile *profile, const struct function_profile *function,
                    struct roofline_point *point);
