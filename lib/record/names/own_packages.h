/*
 * This module decides which installed packages are the user's own code: those that MPYPROF_OWN
 * names, and those that were installed from a local folder. The ones that run are listed in the
 * spool, so the analysis decides alike. Any thread may call, even in a signal handler: nothing here
 * waits or allocates. A folder of packages is looked through once, when code in it is first asked
 * about.
 */
#pragma once

#include <stdbool.h>

/* This is called for each new spool. */
void own_packages_start(void);
/* Answers as python_code_is_own does, with this process's packages. `module` may be empty. */
bool own_packages_include(const char *file, const char *module);
