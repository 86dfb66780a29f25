/*
 * This module gives the code that a rank's processes shipped to each other its file and text again.
 */
#pragma once

#include "collector/process.h"

/*
 * These are the new records that the processes' functions point to. The caller frees each record,
 * and the list.
 */
typedef ARRAY(struct spool_function *) placed_functions;

/* Code that cannot be placed (shipped_code.h) stays as it is. */
void shipped_functions_place(struct process *processes, size_t count, placed_functions *placed);
