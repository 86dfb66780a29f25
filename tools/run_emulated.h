/* Runs a command under the Valgrind tool that counts floating-point operations. */
#pragma once

#include "common/text.h"

/* Returns only on failure. */
void run_emulated(char *const *command, struct failure *failure);
