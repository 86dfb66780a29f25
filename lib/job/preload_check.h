/* Finds a rank that lacks the preload without sending it a message, which its program could take.
 */
#pragma once

#include <stdbool.h>

/* Just after MPI_Init, when all ranks are alive. It sees this node only. */
bool preload_check_finds_missing(const char *library_mark);
