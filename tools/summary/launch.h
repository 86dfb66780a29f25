/*
 * This module runs mpyprof-summary as an MPI job. The command links to no MPI, so that it runs on a
 * laptop. Under a launcher, it loads that launcher's MPI.
 */
#pragma once

#include "common/process_group.h"

/* Whether a launcher started this very process as one of several, and not its parent. */
bool launch_is_direct(void);
/*
 * Joins the launcher's processes in a group. If they cannot work together, the first process says
 * why and works alone, and the others get false.
 */
bool launch_join(struct process_group *group);
void launch_leave(void);

/* mpi_session.c defines one of these for each ABI. */
struct mpi_session {
    const char *abi;
    bool (*join)(struct process_group *group);
    void (*leave)(void);
};
