/* This module puts all ranks on rank 0's clock, whose zero is the start of rank 0's recording. */
#pragma once

#include "common/process_group.h"

/* All ranks call this together. It leaves the result in the spool's `aligned`. */
void clock_alignment_run(const struct process_group *world);
