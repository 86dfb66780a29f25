/* Takes the calibrated cost of recording a call out of a rank's times. The result is an estimate.
 */
#ifndef MPYPROF_OVERHEAD_H
#define MPYPROF_OVERHEAD_H

#include "analysis/profile.h"

/* From its nodes, and with `totals` from those too. Both have been checked. */
bool overhead_remove(const struct profile *profile, int64_t rank, struct rows *nodes,
                     struct rows *totals);

#endif
