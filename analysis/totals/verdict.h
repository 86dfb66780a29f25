/* This module finds which function makes the slowest rank slow. */
#pragma once

#include "analysis/totals/flops.h"

struct verdict {
    bool balanced;                           /* also true where balance cannot be judged */
    double excess_s;                         /* of the slowest rank's useful time over the mean */
    const struct function_profile *function; /* NULL if balanced, or no function explains it */
    double slowest_s;                        /* the function's useful time on the slowest rank */
    double mean_s;                           /* its mean over the ranks */
    struct flops_comparison work;
    const struct function_profile *role; /* if the mean is that of the ranks with this role */
};

bool verdict_find(struct verdict *verdict, const struct profile *profile);
