/*
 * This module names the time after the main script, when the interpreter runs handlers and frees
 * objects.
 */
#pragma once

#include "lib/record/tracks/track.h"
#include "pyhooks/cpython.h"

/* This must be called before the program can change its process's name. */
void python_exit_start(void);
/*
 * Whether the process exits when this code, which is running or about to, has ended. It is then the
 * main script, or the `run` method of a multiprocessing child, whose crashes are caught from now
 * on.
 */
bool python_exit_follows(py_object *code, const char *name, const char *module);
/*
 * Begins the exit, once code that the exit follows has ended. It keeps any pending exception. The
 * recorded call lasts until recording ends.
 */
void python_exit_begin(struct track *track, py_object *code);
