/*
 * This module provides memory for the copies of many spools. Past a limit the memory lies in a
 * temporary file, so that only the rank at hand needs to be resident. Every function also takes
 * NULL for a spill, and then uses plain memory.
 */
#pragma once

#include "common/array.h"

struct spill_segment {
    char *start;
    size_t size_bytes;
    size_t used_bytes;
};

struct spill {
    ARRAY(struct spill_segment) segments;
    size_t plain_bytes;
    unsigned uses;
};

/* Returns zeroed memory, or NULL. */
void *spill_allocate(struct spill *spill, size_t size_bytes);
/*
 * Moves a block of malloc's into the file, if the file is in use. The block must not be resized
 * afterwards.
 */
void *spill_move(struct spill *spill, void *block, size_t size_bytes);
/* Frees a block of malloc's, of spill_allocate's or of spill_move's. */
void spill_free(const struct spill *spill, void *block);
/* Lets the file's pages go now and then. Call it after each rank. */
void spill_rest(struct spill *spill);
void spill_close(struct spill *spill);
