/*
 * This module gets us the statuses that a program ignores, without changing what the call does.
 * When a request fails, MPI_Waitall and MPI_Testall do different things with and without statuses,
 * in ways that change between releases. So the library itself is made to do what it does without
 * them.
 */
#pragma once

#include "pmpi/completion.h"

/* Calls MPI_Waitall if it `waits`, or else MPI_Testall. `statuses` is from completion_prepare. */
int ignored_statuses_complete_all(struct completion *completion, int count, MPI_Request *requests,
                                  int *flag, MPI_Status *statuses, bool waits)
    PER_ABI(ignored_statuses_complete_all);
