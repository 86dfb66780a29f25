/* This module estimates what a change to the tasks of all pools would save of the whole run. */
#pragma once

#include "analysis/workers/task_replay.h"

/*
 * The saving of a rank counts only until another rank is the slowest. It is negative for a change
 * that costs time, and NaN if no pool has such tasks.
 */
double pool_savings_s(const struct pools *pools, const struct profile *profile,
                      struct task_change change);
