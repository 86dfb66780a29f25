/*
 * This module tells work from waiting in the threads of OpenMP, a BLAS and their like, and charges
 * both to the line that started the parallel region. The starter is the Python thread that runs
 * that line. Times are processor times, so they stay right when threads lack cores. A process that
 * has loaded no such runtime pays nothing. Only the sampler's thread may call.
 */
#pragma once

#include "sources/sampler/sampled_threads.h"

/* This is called as a process begins to sample. */
void native_threads_start(void);
/*
 * This is called once a tick for each thread, with its processor time so far and the time since the
 * last tick.
 */
void native_threads_look(struct sampled_thread *thread, int64_t used_ns, int64_t now_ticks,
                         int64_t ticks);
/* This is called whenever a thread's capture is charged with some time. */
void native_threads_charge(const struct sampled_thread *thread, enum sample_state state,
                           int64_t end_ticks, int64_t ticks);
