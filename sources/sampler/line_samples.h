/*
 * This module sums samples by the program's own line, and by what ran within the line. Unlike a
 * sampled path, this needs no unwinding and names no library's frames, so it is on by default. Only
 * the sampler's thread may call.
 */
#pragma once

#include "lib/record/span.h"
#include "sources/sampler/sampled_threads.h"

void line_samples_start(void);
void line_samples_forget_addresses(void);
/* Adds the `ticks` before `end_ticks` to the thread's last capture, which must be named. */
void line_samples_charge(const struct sampled_thread *thread, enum sample_state state,
                         int64_t end_ticks, int64_t ticks);

/* Where a running thread was last found. */
extern HIDDEN struct origin line_samples_running;
