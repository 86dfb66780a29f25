/*
 * This module tells who has made a call on a file. It is safe in a signal handler, and keeps errno.
 */
#pragma once

#include "common/hash.h"
#include "lib/process/guard.h"

#include <stdbool.h>

enum caller {
    CALLER_PROGRAM,
    /* A thread of MPI's own, or a call of MPI that is not about a file. */
    CALLER_MPI,
    /*
     * The thread may have been at any instruction, so its track and its frames are not to be used.
     */
    CALLER_HANDLER,
    /* The recorder, or a child of vfork. */
    CALLER_IGNORED,
};

enum { CALLER_SLOT_BITS = 6 };

/*
 * Asking the kernel is slow, so each thread keeps its answers by the place in its code and stack.
 * An entry is an even tag, plus CALLER_PROGRAM or CALLER_MPI.
 */
extern HIDDEN THREAD_LOCAL uint32_t callers_known[1 << CALLER_SLOT_BITS];

enum caller callers_examine(uint32_t *slot, uint32_t tag, const void *return_address);

ALWAYS_INLINE enum caller callers_identify(const void *return_address, const void *frame)
{
    uint64_t hash =
        ((uintptr_t)return_address * HASH_MULTIPLIER ^ (uintptr_t)frame) * HASH_MULTIPLIER;
    uint32_t *slot = &callers_known[hash >> (64 - CALLER_SLOT_BITS)];
    uint32_t tag = (uint32_t)(hash >> 24) << 1;
    if (LIKELY(*slot == tag && !(guard.in_recorder | guard.frames[CLASS_COMMUNICATION])))
        return CALLER_PROGRAM;
    return callers_examine(slot, tag, return_address);
}

/* Whether the thread is in a call of MPI, of whatever kind. */
bool callers_is_within_mpi(void);
