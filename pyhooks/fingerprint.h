/*
 * This module tells apart code that shares a file, line and name, by a hash of what it does. The
 * hash is equal in every process, however long the code has run. Neither function needs the GIL.
 */
#pragma once

#include "pyhooks/cpython.h"

/* Code that is not `held`, by a reference or a frame of this thread, may have been freed. */
struct code_address {
    uintptr_t address;
    bool held;
    uint64_t fingerprint; /* 0 unless it is known already */
};

#define HELD_CODE(code) ((struct code_address){(uintptr_t)(code), true})

/* Returns 0 on an unknown version. */
uint64_t fingerprint_of(struct code_address code, const char *file);
/* The code's function number. Past a limit, those that share a file, line and name are one. */
uint32_t fingerprint_intern(struct code_address code, const char *name, const char *file, int line,
                            const char *module);
