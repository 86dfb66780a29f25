/*
 * This module reads what the kernel has counted of a thread's use of a core, and of those who
 * compete with the thread.
 */
#pragma once

#include "format/spool_format.h"

/*
 * Reads the times of any process on this node. It reads several files, so it is for rare moments.
 */
struct spool_core_times core_times_read(int pid, int thread_id);
/* Reads only `family_ns`, which needs no particular thread to be alive. */
int64_t core_times_family_ns(int pid);
/* Reads only `queued_ns`, or returns -1. */
int64_t core_times_queued_ns(int pid, int thread_id);
