/* The end of a run: gets the spools into a trace, says where it went, and clears up. */
#pragma once

#include "common/team.h"

/* Collective, at MPI_Finalize. Without `parallel` on every rank, the serial collector writes. */
void ending_together(const struct team *world, collect_function *parallel);
/* At MPI_Finalize, when the ranks must not exchange messages. `why` is NULL if that was asked for.
 */
void ending_apart(const char *why);
/* For a process that never started MPI, or never finalized it. */
void ending_at_exit(const char *why);
