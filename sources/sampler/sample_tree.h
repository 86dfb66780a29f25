/*
 * This module merges a capture's Python and native frames into one path, and keeps the paths in the
 * spool.
 */
#pragma once

#include "sources/sampler/sampled_threads.h"

/* Only the sampler's thread may call these functions. */
bool sample_tree_start(void);
void sample_tree_forget_addresses(void);

/*
 * Returns the path of the thread's capture, which has been named, or 0 if there is no room. It sets
 * the thread's `cut`.
 */
uint32_t sample_tree_find(struct sampled_thread *thread, bool blocked);
/*
 * Returns the path of a capture of Python frames alone. What ran beneath them shows as not sampled.
 */
uint32_t sample_tree_find_python_only(const struct sampled_thread *thread);
/* Returns the path for time for which no capture came. */
uint32_t sample_tree_find_unsampled(const struct sampled_thread *thread);
void sample_tree_charge(uint32_t path, int64_t end_ticks, int64_t ticks, bool counts, bool cut);
