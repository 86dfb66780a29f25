/* What a function that delays other ranks does beneath it. */
#pragma once

#include "analysis/findings/findings.h"

/*
 * Fills in the finding's `library` and `kernel_share` from the call paths of `slow_rank`, compared
 * with those of `waiting_rank` unless that is -1. On failure the trace says why.
 */
bool callees_describe(struct finding *finding, const struct profile *profile,
                      const struct own_code *own, int64_t slow_rank, int64_t waiting_rank);
