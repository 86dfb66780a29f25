/* This module makes a process group whose members are threads of this process. */
#pragma once

#include "common/process_group.h"

enum { THREAD_GROUP_MOST = 8 };

typedef void thread_group_work(const struct process_group *group, void *context);

/*
 * Calls `work` on each member, and returns when all have ended. The caller is member 0. The group
 * is smaller than `size` if the system refuses a thread. It cannot be split.
 */
void thread_group_run(int size, thread_group_work *work, void *context);
