/* Starts and ends the MPI that has been loaded. It is compiled once for each ABI. */
#include "pmpi/mpi_team.h"
#include "tools/summary/launch.h"

struct pmpi pmpi;

static bool join(struct team *team)
{
    __typeof__(PMPI_Init) *init = (__typeof__(init))mpi_library_symbol("PMPI_Init");
    if (!pmpi_load() || init(NULL, NULL) != MPI_SUCCESS)
        return false;
    *team = mpi_team_of_world();
    return true;
}

static void leave(void)
{
    mpi_team_gather(INT64_MAX);
    ((__typeof__(PMPI_Finalize) *)mpi_library_symbol("PMPI_Finalize"))();
}

extern const struct mpi_member member PER_ABI(member);
const struct mpi_member member = {ABI_NAME, join, leave};
