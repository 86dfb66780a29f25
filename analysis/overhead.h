/* Takes the calibrated cost of recording out of a rank's times, which makes them estimates. */
#pragma once

#include "analysis/function_profile.h"

/* Changes `nodes`, and `totals` unless NULL, whose ids must be valid. False when out of memory. */
bool overhead_remove(const struct function_profile *functions, const struct rows *ranks,
                     int64_t rank, struct rows *nodes, struct rows *totals);

/* What writing the rank's part of the trace took, judged by its size. */
double overhead_of_writing_s(const struct trace *trace, int64_t rank);
