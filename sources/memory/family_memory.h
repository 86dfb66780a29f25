/*
 * This module measures the memory that a rank and all its descendants hold at one time, with each
 * page counted once. The rank measures it from outside while they live, and keeps it in its spool's
 * header.
 *
 * Only a walk through a process's page tables tells which pages it shares, and that takes
 * milliseconds for each gigabyte. So walks are rationed. Between them, each process's figure
 * follows its anonymous memory, which is cheap to read and whose growth no other process shares.
 * The next walk finds what this misses, such as a page that is copied on writing.
 */
#pragma once

#include <stdint.h>

/* Children that have ended before the first call are not the rank's. */
void family_memory_start(void);

/* The sampler's thread calls this after each tick. It returns the processor time that it took. */
int64_t family_memory_look(void);

void family_memory_stop(void);
void family_memory_leave_parent(void);
