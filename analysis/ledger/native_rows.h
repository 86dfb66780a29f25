/* The ledger's account of native threads: their work is at the starter's line, and spinning is
 * idle. */
#pragma once

#include "analysis/ledger/rows.h"

/* The rank's rows begin at `first_row`. On failure the trace says why. */
bool native_rows_post(ledger_rows *rows, size_t first_row, const struct profile *profile,
                      const struct rank_phases *phases);
