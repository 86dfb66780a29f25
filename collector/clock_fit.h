/*
 * Aligns the clocks of nodes that exchanged no message of ours, by the program's own collectives:
 * no rank can have left one before all had entered it.
 */
#pragma once

#include "collector/rank.h"

/* Corrects rough maps towards the clock `reference`. One stays as it is if no correction fits. */
void clock_fit_ranks(struct rank *ranks, size_t count, uint64_t reference);
