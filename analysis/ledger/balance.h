/*
 * This module makes one rank's rows agree with the division of its time in rank_profile.h, and with
 * its phases.
 *
 * The division is measured, while samples and short calls are placed by estimates. So a table is
 * first drawn up, of how long each measured class lasts in each phase, within the runtime and
 * outside it. The table stays as near to the rows as the measurements allow. The rows are then
 * fitted to it.
 */
#pragma once

#include "analysis/ledger/rows.h"

/*
 * Looks at the main thread's rows from `first_row` on, and may add some. Returns false when out of
 * memory.
 */
bool balance_rows(ledger_rows *rows, size_t first_row, const struct rank_phases *phases,
                  struct ledger_row blank);
