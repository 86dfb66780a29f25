#include "pmpi/abi.h"

struct pmpi pmpi;

static bool load(void)
{
    bool complete = true;
#define X(name) \
    complete &= (pmpi.name = (__typeof__(pmpi.name))mpi_library_symbol("PMPI_" #name)) != NULL;
    PMPI_FUNCTIONS(X)
#undef X
    pmpi.world = MPI_COMM_WORLD;
    pmpi.comm_null = MPI_COMM_NULL;
    pmpi.request_null = MPI_REQUEST_NULL;
    pmpi.byte = MPI_BYTE;
    return complete;
}

extern const struct back_end back_end PER_ABI(back_end);
const struct back_end back_end = {ABI_NAME, wrappers, load, MPI_ERR_UNSUPPORTED_OPERATION};
