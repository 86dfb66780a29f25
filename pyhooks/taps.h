/*
 * This module makes taps. A tap stands in for a Python object, and runs C code of ours around each
 * call of it. The tap hands every attribute on to that object, its class included, and it adds no
 * frame to a traceback. Taps need no hook, so they go on working when calls are switched off. All
 * of this needs the GIL, and a known version.
 */
#pragma once

#include "pyhooks/cpython.h"

struct tap;

/* A handler calls `target`, and returns its result. `keywords` may be NULL. */
typedef py_object *tap_handler(const struct tap *tap, py_object *target, py_object *arguments,
                               py_object *keywords);

/* A `struct tap` must outlive the objects that are made from it. */
struct tap {
    tap_handler *handle; /* NULL leaves the calls alone */
    const void *context;
    /* Methods of the object that get taps of their own. */
    struct tapped_method {
        const char *name;
        const struct tap *tap;
    } methods[2];
};

/* A new reference, or NULL with no error set. */
py_object *taps_wrap(const struct tap *tap, py_object *target);
/* Puts a tap in place of the function "name" or "Class.name" of a module, unless one is there. */
void taps_install(const struct tap *tap, py_object *globals, const char *name);
/* This is called at the end of an interpreter. */
void taps_forget(void);
