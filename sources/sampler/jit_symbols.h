/*
 * This module names code that LLVM compiled at run time, as for numba. LLVM keeps each compiled
 * object in a list for debuggers: GDB's JIT interface. Only the sampler's thread may call.
 */
#pragma once

#include <stdint.h>

/* The function around an address that lies in no library, or "<unknown code>". */
uint32_t jit_symbols_intern(uintptr_t address);
