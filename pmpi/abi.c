#include "pmpi/abi.h"

struct pmpi pmpi;

extern const struct back_end back_end PER_ABI(back_end);
const struct back_end back_end = {ABI_NAME, wrappers, pmpi_load, MPI_ERR_UNSUPPORTED_OPERATION};
