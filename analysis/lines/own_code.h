/*
 * This module tells the code that a program's author can change from the libraries that it calls.
 */
#pragma once

#include "analysis/totals/profile.h"

struct own_code {
    /*
     * These are the installed packages that the recorder took for the user's. Where none of the
     * user's code ran, the application is wholly installed, and this is the package of its entry
     * point.
     */
    char packages[TRACE_MAX_TEXT_BYTES];
};

struct own_code own_code_find(const struct profile *profile);
/*
 * Lists the packages that the recorder took for the user's on any of these ranks, in the form that
 * python_paths.h describes.
 */
void own_code_list_packages(const struct rows *ranks, char *packages, size_t size);
/* `function` must be a Python function or a source line. */
bool own_code_has(const struct own_code *own, const struct function_profile *function);
/* Returns the innermost function of the program's own on the path of a row of `nodes`, or NULL. */
const struct function_profile *own_code_above(const struct own_code *own,
                                              const struct profile *profile,
                                              const struct rows *nodes, int64_t node);

/*
 * Names the installed package or standard module that a Python file is part of. Returns false if
 * there is none.
 */
bool own_code_package_of(const char *file, char *package, size_t size);
/*
 * Returns whether to name `function` in place of `other`. Both are library functions on one path,
 * and `function` lies `deeper` calls further down.
 */
bool own_code_says_more(const struct function_profile *function,
                        const struct function_profile *other, int deeper);

static inline bool own_code_defines(const struct own_code *own,
                                    const struct function_profile *function)
{
    return function->kind == FUNCTION_PYTHON && own_code_has(own, function);
}
