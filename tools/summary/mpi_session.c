/* This file starts and ends the MPI that has been loaded. It is compiled once for each ABI. */
#include "pmpi/mpi_group.h"
#include "tools/summary/launch.h"

struct pmpi pmpi;

static bool join(struct process_group *group)
{
    __typeof__(PMPI_Init) *init = (__typeof__(init))mpi_library_symbol("PMPI_Init");
    if (!pmpi_load() || init(NULL, NULL) != MPI_SUCCESS)
        return false;
    *group = mpi_group_of_world();
    return true;
}

static void leave(void)
{
    mpi_group_gather(NULL);
    ((__typeof__(PMPI_Finalize) *)mpi_library_symbol("PMPI_Finalize"))();
}

extern const struct mpi_session session PER_ABI(session);
const struct mpi_session session = {ABI_NAME, join, leave};
