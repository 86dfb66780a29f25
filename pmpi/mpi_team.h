/* A team of MPI ranks. It waits without spinning, so that ranks that share a core get on. */
#pragma once

#include "common/team.h"
#include "pmpi/abi.h"

/* Waits for all ranks to reach MPI_Finalize. False if they have not after `patience_ns`. */
bool mpi_team_gather(int64_t patience_ns) PER_ABI(mpi_team_gather);

struct team mpi_team_of_world(void) PER_ABI(mpi_team_of_world);
