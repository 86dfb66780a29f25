/*
 * This module is the recorder's clock. After clock_start, all of it is safe on any thread and in a
 * signal handler.
 */
#pragma once

#include "common/compiler.h"
#include "format/spool_format.h"

#include <stdbool.h>
#include <time.h>

extern HIDDEN bool clock_uses_counter;

/* Chooses the processor's counter where it is steady, unless told to keep to the system's clock. */
void clock_start(bool system_only);

int64_t clock_system_ns(clockid_t clock);

/* This may be called only if `clock_uses_counter`. */
ALWAYS_INLINE int64_t clock_read_counter(void)
{
#if defined(__x86_64__)
    return (int64_t)__builtin_ia32_rdtsc();
#else
    int64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

ALWAYS_INLINE int64_t clock_ticks(void)
{
    if (LIKELY(clock_uses_counter))
        return clock_read_counter();
    return clock_system_ns(CLOCK_MONOTONIC);
}

struct clock_pair clock_read_pair(void);
/* The result is good enough for thresholds. Reported times use the rate over the whole run. */
int64_t clock_ticks_in(int64_t duration_ns);
/*
 * Returns a number that is equal in processes whose ticks can be compared. It is not for a signal
 * handler.
 */
uint64_t clock_domain(void);
