/*
 * This module reads the CPU quota of a process's cgroup, of version 1 or 2, and what the quota has
 * held back.
 */
#pragma once

#include "format/spool_format.h"

/* Fills the quota and the throttling, unless there is no quota. */
void cpu_quota_read(struct spool_core_times *times, int pid);
