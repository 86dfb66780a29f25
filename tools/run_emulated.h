/* Runs a command under the Valgrind tool that counts floating-point operations. */
#ifndef MPYPROF_RUN_EMULATED_H
#define MPYPROF_RUN_EMULATED_H

#include "common/text.h"

/* Returns only on failure. */
void run_emulated(char *const *command, struct failure *failure);

#endif
