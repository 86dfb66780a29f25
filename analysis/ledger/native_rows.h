/*
 * This module enters native threads into the ledger. Their work counts at the line of the thread
 * that started it, and their spinning is idle time.
 */
#pragma once

#include "analysis/ledger/rows.h"

/* The rank's rows begin at `first_row`. On failure the trace says why. */
bool native_rows_post(ledger_rows *rows, size_t first_row, const struct profile *profile,
                      const struct rank_phases *phases);
