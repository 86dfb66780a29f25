/*
 * This module loads the collector and a parallel HDF5 over the program's MPI, unseen by the
 * program.
 */
#pragma once

#include "common/process_group.h"

/*
 * Returns NULL if no writer was built for this ABI, or it does not load. The writer is never
 * unloaded.
 */
collect_function *parallel_writer_load(const char *abi);
