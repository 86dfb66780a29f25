/*
 * This module turns the symbols of C++, Cython and Fortran back into the names that their authors
 * wrote.
 */
#pragma once

#include <stddef.h>

/* C++ names stay mangled unless the process has loaded this library. */
#define READABLE_NAME_LIBRARY "libstdc++.so.6"

/* Writes the symbol's name, without parameter lists or what the compiler appends to a clone. */
void readable_name(char *name, size_t size, const char *symbol);
