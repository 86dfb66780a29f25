/*
 * A link-map namespace for libraries that the program must not see: it cannot bind to them, they
 * cannot bind to it, and it is never handed one of them by soname. It has a libc of its own.
 *
 * Two libcs would each hand out the same thread-specific keys, and overwrite each other's values.
 * So the namespace's first library, thread-calls.so, sends calls about threads to the program's.
 */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

/* For dlmopen. It lasts as long as the process. */
bool private_namespace_create(Lmid_t *namespace);
/* One of mpyprof's own modules, or NULL. */
void *private_namespace_load(Lmid_t namespace, const char *name);
/* The copy of a library that came with mpyprof, if there is one, or else that at `path`. */
void *private_namespace_load_library(Lmid_t namespace, const char *name, const char *path);
