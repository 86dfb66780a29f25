/*
 * This module follows the huge blocks that are not yet wholly resident. The kernel tells how much
 * of each has become resident. That growth goes to the line that allocated the block, whenever and
 * by whichever line or thread the block is filled. The caller serialises these functions.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Returns how much of the block is resident already, which its line gets at once. If there is no
 * room to follow the block, that is all of it.
 */
int64_t unfilled_blocks_add(const void *block, int64_t bytes, uint32_t line);
bool unfilled_blocks_has(const void *block);
/* Returns how many of the block's `bytes` its line has been given. */
int64_t unfilled_blocks_remove(const void *block, int64_t bytes);

/* The resident size has changed, so any block may have been filled further. */
void unfilled_blocks_expire(void);
/* Whether growth may belong to a block, and a scan has yet to tell. */
bool unfilled_blocks_are_stale(void);

/*
 * Returns what the blocks have gained since the last scan. Scans are rationed, so it may look at no
 * block but `urgent`, which may be NULL.
 */
int64_t unfilled_blocks_scan(const void *urgent);
/*
 * This follows a scan. It gives the lines their blocks' gains, up to `most_bytes` in all, and
 * returns the sum.
 */
int64_t unfilled_blocks_settle(int64_t most_bytes, void (*give)(uint32_t line, int64_t bytes));
/* Lets the next scan run, whatever the last one cost. */
void unfilled_blocks_hurry(void);

/* A child may go on to fill its parent's blocks. Their line is then 0. */
void unfilled_blocks_leave_parent(void);
