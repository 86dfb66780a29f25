/*
 * This module tells which thread, and which of its lines, has made the process grow. The kernel
 * counts each thread's page faults, so growth is shared out by those. A thread's share goes to the
 * line at which it was seen to make small allocations and faults, or else where it was last seen
 * running. The caller serialises all functions but the first.
 */
#pragma once

#include "lib/record/span.h"

/*
 * The calling thread has made `bytes` of small allocations. This returns whether it is time to note
 * its line.
 */
bool thread_growth_is_due(int64_t bytes);
/* Notes the line that is allocating, after thread_growth_is_due has returned true. */
void thread_growth_note_allocating(struct origin origin);
/* The calling thread has allocated a block, whose faults are accounted for already. */
void thread_growth_note_block(int64_t bytes);

/* Gives up to `bytes`, which took no page faults, to the calling thread's small allocations. */
int64_t thread_growth_explain_reuse(int64_t bytes,
                                    void (*give)(struct origin origin, int64_t bytes));

/*
 * The sampler says that the thread has run since the last tick, or that it was found in this line.
 */
void thread_growth_note_run(int thread_id);
void thread_growth_note_line(int thread_id, struct origin origin, bool is_running);

/* Gives out all of `bytes`. The share of threads without lines goes to `running`. */
void thread_growth_share_out(int64_t bytes, struct origin running,
                             void (*give)(struct origin origin, int64_t bytes));

void thread_growth_leave_parent(void);
