/*
 * This module implements a process group over MPI. It yields and sleeps as it waits, since ranks
 * may share a core.
 */
#pragma once

#include "common/process_group.h"
#include "pmpi/abi.h"

/* Waits for all ranks to reach MPI_Finalize. It returns false if `keeps_waiting` gives up first. */
bool mpi_group_gather(bool (*keeps_waiting)(int64_t waited_ns)) PER_ABI(mpi_group_gather);

/* Finds the greatest of each value over all ranks, without a new communicator. */
void mpi_group_world_maxima(int64_t *values, int count) PER_ABI(mpi_group_world_maxima);

struct process_group mpi_group_of_world(void) PER_ABI(mpi_group_of_world);
