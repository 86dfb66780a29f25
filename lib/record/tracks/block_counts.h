/*
 * This module keeps running totals over all threads, for mpyprof.count(). They run while any block
 * is open, and a block's counts are the difference of two readings. Any thread may call.
 */
#pragma once

#include "lib/counters/papi_events.h"

struct block_reading {
    struct event_list events;
    long long values[MOST_EVENTS];
    bool emulated;
    bool all_threads;     /* PAPI can follow other threads only where there is a PMU */
    int64_t model_flops;  /* of the kernels that have a count */
    int64_t kernel_calls; /* of those kernels */
    int64_t kernel_ticks; /* of those kernels */
};

/* The compute kernels of all threads add to these while they are wanted. */
extern HIDDEN struct kernel_totals {
    atomic_bool wanted;
    _Atomic int64_t flops;
    _Atomic int64_t calls;
    _Atomic int64_t ticks;
} kernel_totals;

/* `names` are further PAPI events, separated by commas. */
bool block_counts_open(const char *names, struct failure *failure);
void block_counts_read(struct block_reading *reading);
void block_counts_close(void);
