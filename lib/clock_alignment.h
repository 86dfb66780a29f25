/* Puts all ranks on rank 0's clock, whose zero is the start of rank 0's recording. */
#ifndef MPYPROF_CLOCK_ALIGNMENT_H
#define MPYPROF_CLOCK_ALIGNMENT_H

#include "common/team.h"

/* Collective. Leaves the result in the spool's `aligned`. */
void clock_alignment_run(const struct team *world);

#endif
