/* Where in Python this thread is, in every mode and without the GIL. */
#pragma once

#include "pyhooks/cpython.h"

/* Gives the recorder `site` and `caller_node`. Needs the GIL, and a known version. */
void call_sites_start(void);

/* Stands for a code object, and for no later one at its address. */
uint64_t call_sites_key(uintptr_t code);
/* The number of a code object's function, or of a copy's, as far as that can be told without the
 * GIL. */
uint32_t call_sites_describe(py_object *code);
