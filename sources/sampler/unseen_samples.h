/*
 * This module finds the call path of a sample that lies within Python calls which no hook has
 * heard, and tells one long call from many short ones in the same frame. Only the sampler's thread
 * may call.
 */
#pragma once

#include "sources/sampler/sampled_threads.h"

/* This is called as this process begins to sample. */
void unseen_samples_start(void);

/*
 * Sets the node of the thread's named capture, which stands for the time `ticks`. `has_stood_still`
 * says that the thread has not run since the capture was last used.
 */
void unseen_samples_place(struct sampled_thread *thread, int64_t ticks, bool has_stood_still);
