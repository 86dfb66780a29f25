/*
 * This module finds the MPI library that the program has loaded. It never loads one, and leaves the
 * library's scope as it is.
 */
#pragma once

#include <stdbool.h>

struct mpi_library {
    void *handle;
    const char *path;
    const char *abi; /* "mpich", "openmpi", "mpiabi", or NULL if it is none of these */
    char version[128];
};

/* This is constant once the library has been found. */
extern struct mpi_library mpi_library;

/* `caller` is an address in code that uses the library, or NULL. */
bool mpi_library_find(const void *caller);
/* Returns a function or variable, as the library itself sees it, or NULL if it has none. */
void *mpi_library_symbol(const char *name);
