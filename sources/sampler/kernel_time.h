/*
 * This module tells which samples of a running thread fell in the kernel. At each of its ticks the
 * kernel charges the thread with user or system time, and the same tick sets off a requested
 * capture. So the time that is charged between a request and its capture says what that sample
 * interrupted. All of these are safe in a signal handler.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* A thread's processor time as the kernel's ticks have charged it. Both are 0 if unknown. */
struct mode_times {
    int64_t user_ns;
    int64_t all_ns;
};

struct kernel_meter {
    struct mode_times since;
    struct mode_times earlier; /* the reading before `since` that differed from it */
    double owed_samples;       /* the shares of system time that have not yet made a whole sample */
};

struct mode_times kernel_time_read(int thread_id);
/* Call it whenever a capture is requested, or requested again. */
void kernel_time_restart(struct kernel_meter *meter, struct mode_times now);
/* Whether the sample that ends at `now` goes to the kernel. The next one begins there. */
bool kernel_time_takes_sample(struct kernel_meter *meter, struct mode_times now);
/* Whether a signal found the thread returning from a system call, or about to repeat one. */
bool kernel_time_follows_call(const ucontext_t *context);
