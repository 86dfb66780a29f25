/*
 * This module keeps at least half of a thread's C stack free, by going on in a new piece. It needs
 * the GIL.
 */
#pragma once

#include "common/compiler.h"

#include <stdbool.h>
#include <stdint.h>

extern HIDDEN THREAD_LOCAL uintptr_t c_stack_floor;

/* This is also true until this thread has called c_stack_measure. */
ALWAYS_INLINE bool c_stack_is_low(void)
{
    return (uintptr_t)__builtin_frame_address(0) < c_stack_floor;
}

/* Returns false if this thread's stack had been measured already. */
bool c_stack_measure(void);
/*
 * Calls `run` on a new piece of stack. It returns false, without the call, if there is no memory.
 */
bool c_stack_extend(void (*run)(void *), void *argument);
