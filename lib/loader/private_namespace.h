/*
 * A link-map namespace for libraries that the program must not see: it cannot bind to them, they
 * cannot bind to it, and it is never handed one of them by soname. It has a libc of its own.
 */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

/*
 * Two libcs would each hand out the same thread-specific keys, and overwrite each other's values.
 * The namespace's first library, thread-keys.so, sends those calls to the program's libc.
 */
struct thread_keys {
    __typeof__(pthread_key_create) *create;
    __typeof__(pthread_key_delete) *remove;
    __typeof__(pthread_getspecific) *get;
    __typeof__(pthread_setspecific) *set;
};

/* For dlmopen. It lasts as long as the process. */
bool private_namespace_create(Lmid_t *namespace);
