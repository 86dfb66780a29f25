/*
 * This module aligns the clocks of nodes that exchanged no message of ours. It goes by the
 * program's own collectives, since no rank can have left a collective before all had entered it.
 */
#pragma once

#include "collector/rank.h"

/*
 * Corrects the ranks' rough maps towards the clock `reference`. A map stays as it is if no
 * correction fits.
 */
void clock_fit_ranks(struct rank *ranks, size_t count, uint64_t reference);
