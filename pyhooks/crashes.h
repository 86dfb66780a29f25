/*
 * This module notes the line in which a multiprocessing child crashes. The parent may wait for the
 * child for ever, and a crash usually comes too soon for a sample to show the line. The child then
 * dies of the same signal as it would have.
 */
#pragma once

#include "pyhooks/cpython.h"

/*
 * A multiprocessing child calls this before its `run` begins. It takes only signals that would
 * simply kill.
 */
void crashes_catch(const py_object *run_code);
