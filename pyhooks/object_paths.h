/*
 * This module follows paths, which lead from a call's arguments or result to some object. A path
 * begins with the position of an argument, or with "r" for the result. Then ".name" takes an
 * attribute, "[2]" and "[name]" take an item, and "()" calls. So "0._reader.fileno()" is a
 * descriptor of the first argument's. All of this needs the GIL, and leaves no error set.
 */
#pragma once

#include "pyhooks/cpython.h"

enum { OBJECT_PATH_STEPS = 5 };

struct object_path {
    enum { PATH_ABSENT, PATH_FROM_ARGUMENT, PATH_FROM_RESULT } origin;
    int argument;
    int count;
    struct path_step {
        char sign;      /* the character that begins it */
        py_object *key; /* it lives as long as the interpreter */
    } steps[OBJECT_PATH_STEPS];
};

/* The text may be NULL, for a path that leads nowhere. */
struct object_path object_path_parse(const char *text);
/*
 * Returns a new reference, or NULL. `arguments` is a tuple. Both `arguments` and `result` may be
 * NULL.
 */
py_object *object_path_follow(const struct object_path *path, py_object *arguments,
                              py_object *result);
