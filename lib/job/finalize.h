/* The end of a run: gets the spools into a trace, says where it went, and clears up. */
#pragma once

#include "common/process_group.h"

/* Collective, at MPI_Finalize. Without `parallel` on every rank, the serial collector writes. */
void finalize_together(const struct process_group *world, collect_function *parallel);
/* At MPI_Finalize, when the ranks must not exchange messages. `why` is NULL if that was asked for.
 */
void finalize_apart(const char *why);
/* For a process that never started MPI, or never finalized it. */
void finalize_at_exit(const char *why);
