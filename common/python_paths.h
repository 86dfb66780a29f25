/* What the path of a Python file says about whose code it is. */
#pragma once

#include <stdbool.h>

/* In the standard library, frozen modules included. */
bool python_path_is_stdlib(const char *file);
/* Of a standard or installed module, the part that names it ("numpy/linalg.py", "os>"); or NULL. */
const char *python_path_module_part(const char *file);
