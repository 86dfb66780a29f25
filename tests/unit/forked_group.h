/*
 * This module makes a group of forked processes that talk through sockets, for tests that run
 * without MPI.
 */
#pragma once

#include "common/process_group.h"

enum { MOST_PROCESSES = 4 };

/* Returns in each of `size` processes. The caller's process is number 0. */
struct process_group forked_group_start(int size);
/* Returns only in process 0, once the others have exited. The result is whether all were `well`. */
bool forked_group_end(const struct process_group *group, bool well);
