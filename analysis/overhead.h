/* Takes the calibrated cost of recording out of a rank's times, which makes them estimates. */
#pragma once

#include "analysis/profile.h"

/* Changes `nodes`, and `totals` unless it is NULL. Their ids must have been checked. */
bool overhead_remove(const struct profile *profile, int64_t rank, struct rows *nodes,
                     struct rows *totals);
