/*
 * This module decides where one rank's time changes when a target is balanced. The rank gains or
 * loses its difference from the mean on the call paths where that difference lies. So the work that
 * all ranks do alike within the target, such as an import or a library's bookkeeping, keeps its
 * time.
 */
#pragma once

#include "analysis/what_if/target_shares.h"

/*
 * Sets a factor for each node. Call this after target_shares_find, which gives `work_s`. Returns
 * the work that the rank takes over but has no path for, in seconds, or NaN when out of memory.
 */
double balancing_find_factors(const struct target_shares *rank, int change, double work_s,
                              double mean_s, double *factors);
