/* A group of MPI ranks. It waits without spinning, so that ranks that share a core get on. */
#pragma once

#include "common/process_group.h"
#include "pmpi/abi.h"

/* Waits for all ranks to reach MPI_Finalize. False if they have not after `patience_ns`. */
bool mpi_group_gather(int64_t patience_ns) PER_ABI(mpi_group_gather);

struct process_group mpi_group_of_world(void) PER_ABI(mpi_group_of_world);
