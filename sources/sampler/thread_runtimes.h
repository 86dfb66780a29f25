/*
 * This module knows the libraries that keep pools of native threads, and what a thread's stack says
 * about its part in a pool. A further runtime is a row in a table. Only the sampler's thread may
 * call.
 */
#pragma once

#include "format/vocabulary.h"
#include "sources/sampler/frame_walk.h"

/* Each loaded copy of a runtime has a pool of its own. Pools are numbered from 1. */
enum { MOST_POOLS = 16 };

struct thread_activity {
    int pool;        /* of the runtime that the thread runs within, or 0 */
    bool is_in_blas; /* whichever runtime spreads that over threads */
    bool is_waiting; /* it spins, sleeps or fetches work in the runtime */
};

/* Call it whenever the loaded libraries have changed. */
void thread_runtimes_refresh(void);
/* Whether any runtime is loaded, and whether one is that also runs regions on a single thread. */
bool thread_runtimes_exist(void);
bool thread_runtimes_have_regions(void);
enum thread_runtime thread_runtimes_kind(int pool);

/* `is_in_call` tells that the thread is in a system call, or just returning from one. */
struct thread_activity thread_runtimes_read(const struct stack_top *top, bool is_in_call);
