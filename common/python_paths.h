/* What the path of a Python file says about whose code it is. */
#pragma once

#include <stdbool.h>

/* Within site-packages or dist-packages. */
bool python_path_is_installed(const char *file);
/* In the standard library, frozen modules included. */
bool python_path_is_stdlib(const char *file);
/* The part that names the module ("numpy/linalg/_linalg.py", "os>") if it is either; else NULL. */
const char *python_path_module_part(const char *file);
