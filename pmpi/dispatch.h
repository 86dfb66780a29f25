/*
 * This module binds the exported functions to the program's own MPI library, at the first call of
 * any of them. Calls go through the back end for that library's ABI, if there is one.
 */
#pragma once

#include "common/compiler.h"
#include "pmpi/wrapped.h"

#include <stdbool.h>
#include <stdint.h>

typedef void dispatch_function(void);

struct wrapper {
    dispatch_function *wrap;
    dispatch_function *narrow; /* replaces a large-count form that the MPI lacks, or NULL */
    enum wrapped classic;
};

struct back_end {
    const char *abi;
    const struct wrapper *wrappers;
    bool (*load)(void); /* false if the library lacks something that the back end needs */
    int unsupported_error;
    void (*adopt)(void);   /* starts a session for an episode, with MPI already initialised */
    void (*abandon)(void); /* forgets the session as an episode ends */
};

/* What each call would have reached without us: the MPI library, or another tool before it. */
extern HIDDEN dispatch_function *dispatch_next[WRAPPED_COUNT];
extern HIDDEN const char dispatch_names[EXPORTED_COUNT][EXPORTED_NAME_BYTES];

/*
 * When sampling, this says who called the Fortran binding that is about to call the wrapper, or is
 * 0.
 */
extern HIDDEN THREAD_LOCAL uintptr_t dispatch_fortran_caller;

/* The trampolines call this. It returns where the call goes, and keeps errno. */
HIDDEN dispatch_function *dispatch_bind(unsigned index, const void *caller);
