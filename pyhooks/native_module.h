/* The built-in module `_mpyprof`, which the Python package calls. Needs the GIL. */
#pragma once

#include "pyhooks/cpython.h"

/* Makes it, and the package, importable with nothing installed. No module is imported here. */
void native_module_install(void);
/* For the package to call through ctypes, where it has loaded the library itself. */
EXPORTED py_object *mpyprof_native_module(void);

/* The monitors' part. */
py_fast_function native_subscribe, native_take, native_stop, native_unsubscribe;
/* And count()'s. */
py_fast_function native_open_count, native_read_count, native_close_count;
/* And the notebook's. */
py_fast_function native_begin_episode, native_end_episode;
