/*
 * This module turns the sampler's rounds into a coarse clock that takes one load to read. A call
 * that is not timed reads the clock before and after, and so learns whether it was slow. The clock
 * stands still without a sampler.
 *
 * Only the sampler beats. Any thread may read.
 */
#pragma once

#include "common/compiler.h"

#include <stdatomic.h>
#include <stdint.h>

/*
 * This word holds the low bits of the latest beat's ticks, and below them the low bits of the
 * number of beats.
 */
extern HIDDEN _Atomic uint64_t heartbeat;

void heartbeat_beat(int64_t now_ticks);

ALWAYS_INLINE uint64_t heartbeat_read(void)
{
    return atomic_load_explicit(&heartbeat, memory_order_relaxed);
}

/*
 * Estimates when a call began that has lasted from the reading `before` until now. It errs by half
 * the time between two beats, or by a whole one for a call that saw only one beat.
 */
int64_t heartbeat_start_ticks(uint64_t before, int64_t now_ticks);
