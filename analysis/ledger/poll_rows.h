/*
 * This module finds the rows of the ledger that hold a rank's waiting between polls, which are the
 * rows nearest to the polls. The replay tells how long that waiting lasts, and the rank's division
 * counts it as communication.
 */
#pragma once

#include "analysis/ledger/rows.h"
#include "analysis/lines/own_code.h"

/*
 * Counts the time between polls as communication, in the main thread's rows from `first_row` on.
 * Returns false when out of memory.
 */
bool poll_rows_reclassify(ledger_rows *rows, size_t first_row, const struct rank_profile *rank,
                          const struct rank_timeline *timeline, int64_t main_thread,
                          const struct own_code *own);
