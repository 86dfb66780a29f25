/*
 * This module makes a link-map namespace for libraries that the program must not see: the program
 * cannot bind to them, they cannot bind to the program, and the program is never handed one of them
 * by soname. It has a libc of its own.
 *
 * Two libcs would each hand out the same thread-specific keys, and overwrite each other's values.
 * So the namespace's first library, thread-calls.so, sends calls about threads to the program's.
 */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

/* Makes a namespace for dlmopen. It lasts as long as the process. */
bool private_namespace_create(Lmid_t *namespace);
/* Loads one of mpyprof's own modules, or returns NULL. */
void *private_namespace_load(Lmid_t namespace, const char *name);
/*
 * Loads the copy of a library that came with mpyprof, if there is one, or else the library at
 * `path`.
 */
void *private_namespace_load_library(Lmid_t namespace, const char *name, const char *path);
