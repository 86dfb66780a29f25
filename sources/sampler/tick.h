/*
 * This module is one tick of the sampler, which looks at every other thread. A blocked thread's
 * time is charged to where it is blocked. A running thread's time stays pending until its next
 * stack capture, and is charged to that. Time in communication is known exactly, so only its line
 * is sampled. Unless stacks are asked for, a tick keeps to Python's threads and to the program's
 * lines.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tick_outcome {
    /* The sampler must end with the last other thread, or the process would never end. */
    bool found_threads;
    /* These are the system calls that the deep stacks of running threads have cost. */
    int64_t deep_reads;
};

/* `ticks` is the time since the tick before. */
struct tick_outcome tick_look_at_threads(int64_t now_ticks, int64_t ticks);

/*
 * Charges the time that is still pending when the sampling stops. `ticks` is the time since the
 * last tick, which is long if the sampler has had no core, and shows as not sampled.
 */
void tick_charge_pending(int64_t ticks);

void tick_release_captures(void);

/* No later tick samples the calling thread. */
void tick_mute_own_thread(void);
