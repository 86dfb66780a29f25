/*
 * This module follows the process's memory over time, and finds the lines that hold it. Any thread
 * may call, but not from a signal handler. All functions keep errno.
 *
 * A large block belongs to its line until it is freed. A huge block does so only as far as it is
 * resident (unfilled_blocks.h). Other growth of the resident memory goes to the threads that caused
 * it (thread_growth.h), and a fall takes back the latest growth, so that temporaries cancel out.
 */
#pragma once

#include "lib/record/span.h"

/* This needs 20 KiB of stack. It is called again if the process becomes a rank. */
void memory_lines_start(void);

/* The program has ended, and what the interpreter frees from now on still counts as held. */
void memory_lines_freeze(void);

void memory_lines_leave_parent(void);

/* Reads the resident size, if it was last read `stale_ns` ago or more. `running` may be empty. */
void memory_lines_read(struct origin running, int64_t stale_ns);

/* The sampler says that a thread has run since the last tick, or that it was found in this line. */
void memory_lines_note_run(int thread_id);
void memory_lines_note_line(int thread_id, struct origin origin, bool is_running);

/* Notes the line of a small allocation, once thread_growth_is_due has asked for it. */
void memory_lines_note_allocating(struct origin origin);

/* This is called before a large allocation. */
void memory_lines_expect(void);

/* A large or a sampled allocation, which stands for `bytes`, has been made. */
void memory_lines_hold(struct origin origin, const void *block, int64_t bytes, bool is_large);
/*
 * This is called before a block is freed. If it returns true, memory_lines_note_freed should follow
 * the freeing.
 */
bool memory_lines_release(const void *block);
void memory_lines_note_freed(void);

/* The filter counts the sampled blocks that are held, by a hash of their addresses. */
enum { MEMORY_FILTER_BITS = 16 };
extern HIDDEN _Atomic uint8_t memory_lines_filter[1 << MEMORY_FILTER_BITS];

ALWAYS_INLINE _Atomic uint8_t *memory_lines_count_at(const void *block)
{
    return &memory_lines_filter[(uintptr_t)block * HASH_MULTIPLIER >> (64 - MEMORY_FILTER_BITS)];
}

ALWAYS_INLINE bool memory_lines_may_hold(const void *block)
{
    return atomic_load_explicit(memory_lines_count_at(block), memory_order_relaxed);
}
