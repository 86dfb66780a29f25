/*
 * This module tells when one rank's threads were in each line of the program's own. The run is cut
 * into 64 to 128 equal cells, and its last minute into cells of a second or two. These are plain
 * sums of samples: they give the shape of a line's time, and the ledger gives its amount.
 */
#pragma once

#include "analysis/lines/line_samples.h"

/*
 * Fills `samples` with a row for each cell, thread, innermost line and state. Such a row has no
 * node, no native function and no count of samples, and line_sample_share_within applies to it.
 * A line without cells, as in an older trace, gets the coarser rows of line_samples_read.
 * Zero-initialise `samples`; it may be read into again. On failure the trace says why.
 */
bool line_times_read(struct line_samples *samples, const struct profile *profile,
                     const struct own_code *own, int64_t rank);
