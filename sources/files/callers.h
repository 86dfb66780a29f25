/* Tells whether a call on a file comes from where the recorder may run. Safe in a signal handler.
 */
#pragma once

#include "common/compiler.h"
#include "common/hash.h"

#include <stdbool.h>

enum { CALLER_SLOT_BITS = 6, CALLER_IS_PROGRAM = 1 };

/* Asking the kernel is slow, so each thread keeps its answers by the place in its code and stack.
 */
extern HIDDEN THREAD_LOCAL uint32_t callers_known[1 << CALLER_SLOT_BITS];

bool callers_examine(uint32_t *slot, uint32_t tag, const void *return_address);

/* False in a signal handler, in a child of vfork, and on a thread of MPI's own. It keeps errno. */
ALWAYS_INLINE bool callers_is_program(const void *return_address, const void *frame)
{
    uint64_t hash =
        ((uintptr_t)return_address * HASH_MULTIPLIER ^ (uintptr_t)frame) * HASH_MULTIPLIER;
    uint32_t *slot = &callers_known[hash >> (64 - CALLER_SLOT_BITS)], tag = (uint32_t)(hash >> 24)
                                                                            << 1;
    return LIKELY((*slot ^ tag) <= CALLER_IS_PROGRAM) ? *slot & CALLER_IS_PROGRAM
                                                      : callers_examine(slot, tag, return_address);
}
