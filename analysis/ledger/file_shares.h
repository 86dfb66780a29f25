/*
 * This module finds the samples that fell within calls on files, so that no time is counted twice.
 * Such a call is recorded only after it has returned, so a sample that falls within it seems to be
 * its caller's.
 */
#pragma once

#include "analysis/lines/line_samples.h"

/*
 * Returns each sample's share that lay in calls on files, or NULL when out of memory. The caller
 * frees the array.
 */
double *file_shares_find(const struct line_samples *samples);
