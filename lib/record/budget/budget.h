/*
 * This module keeps the budget for the recorder's own cost, MPYPROF_OVERHEAD. The budget is a share
 * of the time that the process has run, on top of a fixed allowance that keeps every small program
 * exact. What has not been spent is kept for a limited time. Sources report what their calls cost,
 * in batches, and switch their tiniest calls off once the budget is used up.
 *
 * Any thread may call, and nothing here takes a lock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns false if the settings ask for every call to be counted. */
bool budget_is_limited(void);

/* Adds the estimated cost of calls that have been recorded. */
void budget_spend(int64_t cost_ticks);

/*
 * Whether more has been spent than the budget holds by now. An unlimited budget is never exceeded.
 */
bool budget_is_exceeded(void);

/* What Python's hook may spend all the time, and in windows, once the budget has been exceeded. */
enum budget_use { BUDGET_FOR_HOOK, BUDGET_FOR_WINDOWS };
/* Returns what a use may spend, as a share of the time. */
double budget_share(enum budget_use use);

/* This is called as recording starts, and so also in the child of a fork. */
void budget_start(void);
