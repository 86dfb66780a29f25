/*
 * This module has wrappers for the allocator, which tell of large allocations and sample small
 * ones.
 */
#pragma once

#include "common/compiler.h"

#include <stdbool.h>

struct allocator_function {
    const char *name; /* NULL ends the table */
    void *wrapper;
    void **real; /* must be set before the wrapper is called */
};

extern HIDDEN const struct allocator_function allocator_functions[];
