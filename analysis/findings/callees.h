/* This module finds what a function that delays other ranks does beneath it. */
#pragma once

#include "analysis/findings/excess.h"

/*
 * Fills in the excess's `library` and `kernel_share` from the call paths of its slow rank, compared
 * with those of `waiting_rank` unless `waiting_rank` is -1. On failure the trace says why.
 */
bool callees_describe(struct excess *excess, const struct profile *profile,
                      const struct own_code *own, int64_t waiting_rank);
