/*
 * The replay tells how long a rank waits between polls, and the rank's division counts that as
 * communication. This finds the rows that hold that time: those nearest to the polls.
 */
#pragma once

#include "analysis/ledger/rows.h"
#include "analysis/lines/own_code.h"

/* Gives that time in the main thread's rows from `first_row` on to communication. False without
 * memory. */
bool poll_rows_reclassify(ledger_rows *rows, size_t first_row, const struct rank_profile *rank,
                          const struct rank_timeline *timeline, int64_t main_thread,
                          const struct own_code *own);
