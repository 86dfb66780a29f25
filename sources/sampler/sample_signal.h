/*
 * This module handles the signal that asks a running thread for its stacks. It is the one that
 * glibc keeps for carrying setuid to every thread. libc lets no program handle, ignore, block or
 * wait for it, so it never meets the program's signals, and none of libc's signal functions needs a
 * wrapper.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/*
 * The signal is fatal by default, so only a timer may send it: the kernel discards a timer's signal
 * at an exec.
 */
enum { SAMPLE_SIGNAL = __SIGRTMIN + 1 };

/* Whether this kernel sends a timer's signal without ever interrupting a system call. */
bool sample_signal_is_safe(void);
/*
 * Has timers' signals go to `handler`, and all others on to libc. It returns false if someone has
 * since replaced the handler with a bare system call. Only the sampler's thread may call.
 */
bool sample_signal_claim(void (*handler)(const ucontext_t *context));
