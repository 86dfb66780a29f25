/*
 * HDF5's MPI-IO calls are rebound to functions here, which hide a failure from it. So every writer
 * goes on making the same collective calls, and the group agrees on the failure afterwards.
 */
#pragma once

#include <hdf5.h>
#include <stdbool.h>

/* Likewise for a chunk that is read back, after its write has failed, and cannot be inflated. */
bool guarded_writes_cover_filters(hid_t transfer);
bool guarded_writes_failed(void);
/* For a file to which no write will be collective: each writer then opens it alone. */
void guarded_writes_open_apart(void);
