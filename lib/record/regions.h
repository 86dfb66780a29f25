/*
 * This module records regions and marks. A region belongs to the thread that opened it, but not to
 * a call: it may outlive the function that opened it, and close within another. While it is open,
 * opening it again adds a call but no time, as recursion does. All functions keep errno.
 */
#pragma once

#include "lib/record/tracks/track.h"

/* The program's file and line. `describe` is called only when there is a warning to give. */
struct region_caller {
    void (*describe)(const struct region_caller *, char *place, size_t size);
    const char *file;
    int line;
};

uint32_t regions_number(const char *name);

/* `block` is 0 for a push, and otherwise the same at both ends of a `with` block. */
void regions_open(uint32_t function, uintptr_t block);
/* A `function` of 0 closes the innermost. Regions pushed within it and never popped end with it. */
void regions_close(uint32_t function, uintptr_t block, const struct region_caller *caller);
void regions_mark(const char *name);
