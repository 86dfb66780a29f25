/*
 * This module notes the exception that ends a script, or the task of a multiprocessing child, with
 * the line that raised it. It calls none of the exception's methods. Both functions need the GIL.
 */
#pragma once

#include "pyhooks/cpython.h"

/* From 3.12 on, the hook is handed the exception with which a call ends. */
void uncaught_note_exception(py_object *exception);
/* Before 3.12 the exception is pending, and may not be an instance yet. */
void uncaught_note_error(const struct cpython_error *error);
