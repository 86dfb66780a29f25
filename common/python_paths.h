/*
 * What the path of a Python file says about whose code it is. This is the one definition of the
 * user's code, for the recorder and the analysis.
 *
 * A list of packages holds paths within site-packages, without an ending and each followed by a
 * space, as in "solver tools/mesh ".
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum python_origin {
    PYTHON_PROGRAM,   /* any other file, a notebook's cell, and shipped code */
    PYTHON_LAUNCHER,  /* an installer's script in a bin folder, or a program that looks like one */
    PYTHON_STRING,    /* compiled from a string, under a name such as <string> */
    PYTHON_INSTALLED, /* in site-packages or dist-packages */
    PYTHON_STANDARD,  /* in the standard library, frozen modules included */
};

enum python_origin python_path_origin(const char *file);
bool python_path_is_stdlib(const char *file);
/* Whether it is the name that cloudpickle gives to the code that it sends to another process. */
bool python_path_is_shipped(const char *file);
/* Of a standard or installed module, the part that names it ("numpy/linalg.py", "os>"); or NULL. */
const char *python_path_module_part(const char *file);

/* Whether the code is the user's, given the list of the installed packages that are. */
bool python_code_is_own(const char *file, const char *module, const char *own_packages);
/* The length of the package in the list that holds a module part, or 0. */
size_t python_part_package_length(const char *part, const char *packages);
/* Adds those of `more` that the list lacks, as far as they fit. */
void python_packages_merge(char *packages, size_t size, const char *more);

/* Takes what differs between processes out of a notebook cell's name, which never grows. */
void python_path_unify_cell(char *file);
