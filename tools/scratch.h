/*
 * This module keeps the files that a command makes on its way. They are removed when the command
 * ends or is interrupted.
 */
#pragma once

#include "common/text.h"

#include <limits.h>

/* Gives the path for one more trace, in a private folder under $TMPDIR. */
bool scratch_name_trace(char path[PATH_MAX], struct failure *failure);
/* Makes the hidden file beside `wanted` that a trace is written into. Returns its path, or NULL. */
const char *scratch_make_partial(const char *wanted, struct failure *failure);
void scratch_remove(void);
