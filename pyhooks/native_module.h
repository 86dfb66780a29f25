/* `_mpyprof`: what the Python package calls. Needs the GIL. */
#ifndef MPYPROF_NATIVE_MODULE_H
#define MPYPROF_NATIVE_MODULE_H

#include "pyhooks/cpython.h"

/* Makes it, and the package, importable with nothing installed. No module is imported here. */
void native_module_offer(void);
bool native_module_owns(const struct py_method *method);

/* The monitors' part. */
py_fast_function native_subscribe, native_take, native_stop, native_unsubscribe;

#endif
