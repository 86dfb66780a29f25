/* The files that a command makes on its way. They are removed at its end, or if it is interrupted.
 */
#pragma once

#include "common/text.h"

#include <limits.h>

/* The path for one more trace, in a private folder under $TMPDIR. */
bool scratch_name_trace(char path[PATH_MAX], struct failure *failure);
/* Makes the hidden file beside `wanted` that a trace is written into; or returns NULL. */
const char *scratch_make_partial(const char *wanted, struct failure *failure);
void scratch_remove(void);
