/* mpyprof-run --check: profiles a one-rank job, and reports what that shows. */
#pragma once

#include <stdbool.h>

/* The preload must be set. Returns whether Python and MPI calls would both be recorded. */
bool run_check(const char *library, const char *python);
