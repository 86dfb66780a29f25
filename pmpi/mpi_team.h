/* A team of MPI ranks. It waits without spinning, so that ranks that share a core get on. */
#ifndef MPYPROF_MPI_TEAM_H
#define MPYPROF_MPI_TEAM_H

#include "common/team.h"
#include "pmpi/abi.h"

/* Waits for all ranks to reach MPI_Finalize. False if they have not after `patience_ns`. */
bool mpi_team_gather(int64_t patience_ns) PER_ABI(mpi_team_gather);

struct team mpi_team_of_world(void) PER_ABI(mpi_team_of_world);
/* The members that give the same non-negative colour; with `by_node`, only those of one node. */
struct team mpi_team_split(const struct team *team, bool by_node, int colour)
    PER_ABI(mpi_team_split);
void mpi_team_free(struct team *team) PER_ABI(mpi_team_free);

void mpi_team_send(const struct team *team, const void *bytes, int size, int to)
    PER_ABI(mpi_team_send);
void mpi_team_receive(const struct team *team, void *bytes, int size, int from)
    PER_ABI(mpi_team_receive);

#endif
