/*
 * This module decides how the ranks may write the trace. MPI and HDF5 abort or hang when they run
 * short.
 */
#pragma once

#include "common/process_group.h"

/* Whether this rank has room for MPI to make a communicator and new connections. */
bool writer_choice_can_communicate(void);
/*
 * All ranks call this together. It returns whether they all have room for the parallel writer, and
 * that writer is the better one.
 */
bool writer_choice_is_parallel(const struct process_group *world);
