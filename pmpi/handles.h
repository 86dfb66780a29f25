/*
 * This module describes communicators by asking MPI about them, so the handles must be known to be
 * valid.
 */
#pragma once

#include "pmpi/abi.h"
#include "pmpi/call.h"
#include "pmpi/payload.h"

/* The communicator that this thread used last: most calls need no lock to find theirs. */
struct recent_comm {
    uint64_t generation;
    uintptr_t handle;
    struct communicator communicator;
};

extern THREAD_LOCAL struct recent_comm handles_recent PER_ABI(handles_recent);

/* Describes the predefined communicators. */
void handles_start(void) PER_ABI(handles_start);
bool handles_refresh_recent(MPI_Comm comm) PER_ABI(handles_refresh_recent);

/*
 * Returns NULL for a communicator that has not been described yet. It asks MPI nothing, so any
 * handle will do.
 */
ALWAYS_INLINE const struct communicator *handles_known_comm(MPI_Comm comm)
{
    bool is_recent = handles_recent.handle == HANDLE(comm) &&
                     handles_recent.generation ==
                         atomic_load_explicit(&communicators_generation, memory_order_relaxed);
    if (LIKELY(is_recent) || handles_refresh_recent(comm))
        return &handles_recent.communicator;
    return NULL;
}

const struct communicator *handles_comm(MPI_Comm comm) PER_ABI(handles_comm);

/* Describes a communicator that has just been made. It returns false for MPI_COMM_NULL. */
bool handles_add_comm(MPI_Comm comm, const uint64_t *origin, struct communicator *made)
    PER_ABI(handles_add_comm);
/*
 * Adds up what this rank sends to its neighbours. At the edge of a grid, MPI_PROC_NULL gets
 * nothing.
 */
int64_t handles_sum_for_neighbours(MPI_Comm comm, int rank, struct amounts amounts)
    PER_ABI(handles_sum_for_neighbours);
