/* Symbols as their authors wrote them. */
#pragma once

#include <stddef.h>

/* Of C++, Cython or Fortran. Parameter lists, and what the compiler appends to a clone, are left
 * out. */
void readable_name(char *name, size_t size, const char *symbol);
