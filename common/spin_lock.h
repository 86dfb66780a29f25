/*
 * This lock guards tables that are held for only a few instructions. A thread that waits for it
 * yields, since ranks often share cores.
 */
#pragma once

#include "common/compiler.h"

#include <sched.h>
#include <stdatomic.h>

ALWAYS_INLINE void spin_lock(atomic_flag *lock)
{
    while (UNLIKELY(atomic_flag_test_and_set_explicit(lock, memory_order_acquire)))
        sched_yield();
}

ALWAYS_INLINE void spin_unlock(atomic_flag *lock)
{
    atomic_flag_clear_explicit(lock, memory_order_release);
}
