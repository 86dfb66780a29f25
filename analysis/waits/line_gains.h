/*
 * This module estimates what the run would gain without each of its longest lines. The first replay
 * has tried the hot lines of the main loop, and one more replay tries the longest of the others. A
 * line that mostly communicates is rid of its calls, and any other line of its work.
 */
#pragma once

#include "analysis/ledger/hot_lines.h"
#include "analysis/ledger/line_grid.h"
#include "analysis/waits/waits.h"

/* Sets a gain for each of the grid's lines: NaN where unknown. On failure the trace says why. */
bool line_gains_find(double gains_s[GRID_MOST_LINES], const struct line_grid *grid,
                     const struct profile *profile, const struct waits *waits,
                     const struct hot_lines *hot, const struct pools *pools);
