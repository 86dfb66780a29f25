/*
 * One function, such as a script's body, may hold several faults. They are told apart where the
 * others wait for them at different lines of that function.
 */
#pragma once

#include "analysis/findings/excess.h"

enum { MOST_SEPARATE_LINES = 6 };

/* Gives an excess for each fault, or else the whole one. Returns how many there are. */
size_t separate_lines_split(struct excess split[MOST_SEPARATE_LINES], const struct excess *whole,
                            const struct evidence *evidence);
