/*
 * This module makes the built-in module `_mpyprof`, which the Python package calls. It needs the
 * GIL.
 */
#pragma once

#include "pyhooks/cpython.h"

/*
 * Makes `_mpyprof`, and the package, importable with nothing installed. No module is imported here.
 */
void native_module_install(void);
/* The package calls this through ctypes, where it has loaded the library itself. */
EXPORTED py_object *mpyprof_native_module(void);

/* These serve the monitors. */
py_fast_function native_subscribe;
py_fast_function native_take;
py_fast_function native_stop;
py_fast_function native_unsubscribe;
/* These serve count(). */
py_fast_function native_open_count;
py_fast_function native_read_count;
py_fast_function native_close_count;
/* These serve notebooks. */
py_fast_function native_begin_episode;
py_fast_function native_end_episode;
