/*
 * This module has the wrappers of MPI_Init, MPI_Init_thread, MPI_Finalize and MPI_Pcontrol. None
 * takes the GIL.
 */
#pragma once

#include "pmpi/abi.h"

int session_init(int *argc, char ***argv) PER_ABI(session_init);
int session_init_thread(int *argc, char ***argv, int required, int *provided)
    PER_ABI(session_init_thread);
int session_finalize(void) PER_ABI(session_finalize);
int session_control(int level) PER_ABI(session_control);
