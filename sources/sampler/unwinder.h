/*
 * This module follows a copy of a thread's C stack to its root, on the sampler's thread. libunwind
 * treats the copy as another process, so it never takes the loader's lock nor follows a wild
 * pointer.
 */
#pragma once

#include "sources/sampler/stack_copy.h"

/* Without libunwind, a stack is its innermost frame. */
void unwinder_start(void);
/* This is called after libraries have come or gone. */
void unwinder_forget(void);
/* `stack` holds the last result for this thread, or is empty. */
void unwinder_follow(const struct stack_copy *copy, struct native_stack *stack);
