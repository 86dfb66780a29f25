/* Turns the symbols of C++, Cython and Fortran back into the names that their authors wrote. */
#pragma once

#include <stddef.h>

/* C++ names stay mangled unless the process has loaded this. */
#define READABLE_NAME_LIBRARY "libstdc++.so.6"

/* Parameter lists, and what the compiler appends to a clone, are left out. */
void readable_name(char *name, size_t size, const char *symbol);
