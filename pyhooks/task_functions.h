/*
 * This module finds the function that a task runs, within whatever a pool has wrapped it in. It
 * needs the GIL.
 */
#pragma once

#include "pyhooks/cpython.h"

/* Call this once for an interpreter, before task_functions_find. */
void task_functions_start(void);
/*
 * The function's number, or 0. It runs none of the program's code, and leaves no error set.
 * `chunk` may be NULL. If the callable runs a chunk of calls, their function is its first item.
 */
uint32_t task_functions_find(py_object *callable, py_object *chunk);
