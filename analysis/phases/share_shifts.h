/*
 * This module finds the moment since which some line has had a larger share of a rank's time. A
 * machine that changes its speed moves all steps' times, and can hide a slowdown there, but it
 * leaves the shares.
 */
#pragma once

#include "analysis/lines/user_lines.h"

/*
 * Looks at a few ranks, within an interval. Returns INT64_MIN if no share has clearly grown, and on
 * a failure, which the trace then holds.
 */
int64_t share_shifts_find(const struct user_lines *lines, struct interval interval);

/*
 * Returns by how many standard deviations two shares differ, given the number of samples behind
 * each.
 */
double share_shifts_deviations(double before, double samples_before, double after,
                               double samples_after);
