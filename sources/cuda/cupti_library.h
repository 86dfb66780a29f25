/* This module finds CUPTI and its functions. */
#pragma once

#include "common/compiler.h"
#include "sources/cuda/cupti_abi.h"

#include <stdbool.h>

/* These are set once the library has been opened. */
extern HIDDEN struct cupti_functions {
#define X(name, ...) int (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
    CUPTI_FUNCTIONS(X)
#undef X
} cupti;

/*
 * Opens the CUPTI that the program has loaded, else its wheel's, its environment's or the
 * toolkit's.
 */
bool cupti_library_open(void);

/* The address of a function in the opened library, or NULL. */
void *cupti_library_find(const char *name);
