/* The place in C or Fortran from which an MPI call was made. Any thread may call. Keeps errno. */
#pragma once

#include <stdint.h>

/* The site `python_site`, or 0, with `return_address` added unless it lies in Python's bindings. */
uint32_t native_sites_add(uint32_t python_site, uintptr_t return_address);
