/* Tells the code that a program's author can change from the libraries that it calls. */
#pragma once

#include "analysis/profile.h"

struct own_code {
    char package[128]; /* of an application that is wholly installed; else empty */
};

struct own_code own_code_find(const struct profile *profile);
/* Of a Python function or a source line. */
bool own_code_has(const struct own_code *own, const struct function_profile *function);
/* The installed package or standard module that a Python file is part of. False if none. */
bool own_code_package_of(const char *file, char *package, size_t size);
