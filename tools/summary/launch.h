/*
 * mpyprof-summary as an MPI job. The command links to no MPI, so that it runs on a laptop: under a
 * launcher it loads that launcher's.
 */
#pragma once

#include "common/process_group.h"

/* Whether a launcher started this very process as one of several, and not its parent. */
bool launch_is_direct(void);
/* If they cannot work together, the first process says why and works alone; the rest get false. */
bool launch_join(struct process_group *group);
void launch_leave(void);

/* For each ABI, by mpi_session.c. */
struct mpi_session {
    const char *abi;
    bool (*join)(struct process_group *group);
    void (*leave)(void);
};
