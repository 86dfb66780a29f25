/* Merges a capture's Python and native frames into one path, and keeps the paths in the spool. */
#pragma once

#include "sources/sampler/sampled_threads.h"

/* On the sampler's thread, like the rest. */
bool sample_tree_start(void);
void sample_tree_forget_addresses(void);

/* The path of the thread's capture, which has been named; 0 if there is no room. Sets `cut`. */
uint32_t sample_tree_find(struct sampled_thread *thread, bool blocked);
/* Likewise for a capture of Python frames alone. What ran beneath them shows as not sampled. */
uint32_t sample_tree_find_python_only(const struct sampled_thread *thread);
/* For time for which no capture came. */
uint32_t sample_tree_find_unsampled(const struct sampled_thread *thread);
void sample_tree_charge(uint32_t path, int64_t end_ticks, int64_t ticks, bool counts, bool cut);
