/*
 * This module finds the processes that this one has started, and those that they have started,
 * whatever program they run. Not every kernel lists a process's children, so they are found among
 * all of /proc. Only one thread may call. Nothing here allocates within libc, so the caller may be
 * the sampler's thread.
 */
#pragma once

#include <stdbool.h>

/* Whether this process has a child, which may have ended. It costs one quick system call. */
bool descendants_exist(void);

/*
 * Returns this process's number as /proc gives it, which may differ from getpid() in a pid
 * namespace; or 0.
 */
int descendants_own_pid(void);

/*
 * Calls `adopt` for each process that has begun since the last search. `adopt` returns whether
 * `parent` is of the family, and is asked again if that parent may have been adopted since. With
 * `is_due` false, the search is left out if the number of processes is as it was. The result is
 * false on failure.
 */
bool descendants_search(bool is_due, bool (*adopt)(int pid, int parent));

void descendants_leave_parent(void);
