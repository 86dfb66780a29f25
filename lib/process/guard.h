/*
 * This module is the guard against re-entry. A source records a call only if the program made it:
 * not if the recorder did, and not within another span of its class, as when MPI-IO sends or LAPACK
 * calls BLAS. Safe in a signal handler.
 */
#pragma once

#include "common/compiler.h"
#include "format/kinds.h"

#include <errno.h>

struct guard {
    uintptr_t in_recorder; /* how many scopes are open */
    /*
     * By class, the C frame of the span that is under way, or 0. A flag would stay set after an
     * exception or a longjmp through the span.
     */
    uintptr_t frames[TIME_CLASS_COUNT];
    unsigned holds_locks; /* how many holds of all the recorder's locks are open */
};

extern HIDDEN THREAD_LOCAL struct guard guard;

ALWAYS_INLINE void guard_leave_scope(const int *saved_errno)
{
    guard.in_recorder--;
    errno = *saved_errno;
}

/*
 * The rest of the block is the recorder's own work: no source records what it allocates, reads or
 * writes, and errno is put back at its end. It must not run any of the program's code.
 */
#define GUARD_SCOPE() \
    __attribute__((cleanup(guard_leave_scope), unused)) const int guard_saved_errno = \
        (guard.in_recorder++, errno)
