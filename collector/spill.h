/*
 * Memory for the copies of many spools. Past a limit it lies in a temporary file, so that only the
 * rank at hand needs to be resident. All functions take NULL, for plain memory.
 */
#pragma once

#include "common/array.h"

struct spill_segment {
    char *start;
    size_t size_bytes, used_bytes;
};

struct spill {
    ARRAY(struct spill_segment) segments;
    size_t plain_bytes;
    unsigned uses;
};

/* Zeroed, or NULL. */
void *spill_allocate(struct spill *spill, size_t size_bytes);
/* Moves a block of malloc's into the file, if that is in use. It must not be resized afterwards. */
void *spill_move(struct spill *spill, void *block, size_t size_bytes);
/* For any block of malloc's or of these. */
void spill_free(const struct spill *spill, void *block);
/* After each rank: now and then, lets the file's pages go. */
void spill_rest(struct spill *spill);
void spill_close(struct spill *spill);
