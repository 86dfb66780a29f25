/*
 * This module tells several faults in one function apart, as in a script's body. It can do so where
 * the other ranks wait for the faults at different lines of that function.
 */
#pragma once

#include "analysis/findings/excess.h"

enum { MOST_SEPARATE_LINES = 6 };

/*
 * Fills `split` with an excess for each fault, or else with the whole excess. Returns how many
 * there are.
 */
size_t separate_lines_split(struct excess split[MOST_SEPARATE_LINES], const struct excess *whole,
                            const struct evidence *evidence);
