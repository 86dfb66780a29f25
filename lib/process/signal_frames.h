/*
 * This module tells whether the calling thread is running a signal handler, by looking for the
 * frame that the kernel has put on its stack. A blocked signal alone proves nothing, since programs
 * block signals for reasons of their own. It is safe in a signal handler, even on a small stack.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

/* It makes a few system calls, and may change errno. */
bool signal_frames_in_handler(void);

/*
 * A handler of ours calls this last, since its frames would otherwise lie all over the stack and
 * look like the program's. The kernel clears uc_link in each new frame, and never reads it.
 */
static inline void signal_frames_mark_ended(ucontext_t *context)
{
    context->uc_link = context;
}
