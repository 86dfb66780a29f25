/*
 * This module tells from the path of a Python file whose code it is. It is the one definition of
 * the user's code, for the recorder and the analysis.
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
/*
 * Whether `file` is the name that cloudpickle gives to the code that it sends to another process.
 */
bool python_path_is_shipped(const char *file);
/*
 * Returns the part of a standard or installed module's path that names the module, such as
 * "numpy/linalg.py" or "os>". Returns NULL for any other file.
 */
const char *python_path_module_part(const char *file);

/*
 * Whether the code is the user's. `own_packages` lists the installed packages that are the user's.
 */
bool python_code_is_own(const char *file, const char *module, const char *own_packages);
/* Returns the length of the package in the list that holds a module part, or 0 if none does. */
size_t python_part_package_length(const char *part, const char *packages);
/* Adds the packages of `more` that the list lacks, as far as they fit. */
void python_packages_merge(char *packages, size_t size, const char *more);

/* Removes what differs between processes from a notebook cell's file name. The name never grows. */
void python_path_unify_cell(char *file);
