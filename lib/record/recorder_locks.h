/*
 * This module takes all the locks that recording may need, at once or not at all, for code that
 * must never wait. While a thread holds them, the tracks, the functions and the spool take no lock
 * of their own, and the preload's memory comes from the kernel and not from malloc (own_heap.h).
 * Call it within a guard scope. Holds may nest.
 */
#pragma once

#include <stdbool.h>

/*
 * Returns false if one of the locks is taken, be that by another thread or by code that this thread
 * runs.
 */
bool recorder_locks_try(void);
void recorder_locks_release(void);
