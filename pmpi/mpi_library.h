/* The MPI library that the program has loaded. It is found, never loaded, and its scope is kept. */
#pragma once

#include <stdbool.h>

struct mpi_library {
    void *handle;
    const char *path;
    const char *abi; /* "mpich", "openmpi", "mpiabi", or NULL if it is none of these */
    char version[128];
};

/* Constant once found. */
extern struct mpi_library mpi_library;

/* `caller` is an address in code that uses it, or NULL. */
bool mpi_library_find(const void *caller);
/* A function or variable, as the library itself sees it. NULL if it has none. */
void *mpi_library_symbol(const char *name);
