/* Symbols as their authors wrote them. */
#ifndef MPYPROF_READABLE_NAME_H
#define MPYPROF_READABLE_NAME_H

#include <stddef.h>

/* Of C++, Cython or Fortran. Parameter lists, and what the compiler appends to a clone, are left
 * out. */
void readable_name(char *name, size_t size, const char *symbol);

#endif
