/*
 * Notes the line in which a multiprocessing child crashes. Its parent may wait for it for ever, and
 * a crash usually comes too soon for a sample to show the line. The child then dies of the same
 * signal as it would have.
 */
#pragma once

#include "pyhooks/cpython.h"

/* In such a child, before its `run` begins. It takes only signals that would simply kill. */
void crashes_catch(const py_object *run_code);
