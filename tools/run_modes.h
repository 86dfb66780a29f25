/* This header declares what mpyprof-run can do other than become the command. */
#pragma once

#include "common/text.h"

#include <limits.h>

/*
 * Does the work of --check: it profiles a one-rank job, and reports what the job shows. The preload
 * must be set. Returns whether Python and MPI calls would both be recorded.
 */
bool run_check(const char *library, const char *python);

/* Runs the command under the Valgrind tool that counts FLOPs. Returns only on failure. */
void run_emulated(char *const *command, struct failure *failure);

/* Finds a path to the library that LD_PRELOAD can hold. */
bool run_find_library(char path[PATH_MAX], struct failure *failure);
