/*
 * This module hides failed writes from HDF5, whose MPI-IO calls are rebound to the functions here.
 * So every writer goes on making the same collective calls, and the group agrees on the failure
 * afterwards.
 */
#pragma once

#include <hdf5.h>
#include <stdbool.h>

/* Also hides the failure to inflate a chunk that is read back after its write has failed. */
bool guarded_writes_cover_filters(hid_t transfer);
bool guarded_writes_failed(void);
/* Makes each writer open the file alone. Call it if no write to the file will be collective. */
void guarded_writes_open_apart(void);
