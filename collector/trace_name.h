/*
 * This module gives a finished trace its name, without destroying any file, even when two jobs
 * race.
 */
#pragma once

#include "common/text.h"

#include <limits.h>

/* Creates an empty hidden file beside `wanted`, to write into. */
bool trace_name_make_partial(char partial[PATH_MAX], const char *wanted, struct failure *failure);

/*
 * An earlier trace moves to the first free numbered name. If the name is held by something else,
 * or the trace is `secondary`, the trace takes the numbered name. `name` is updated.
 */
bool trace_name_publish(const char *partial, char name[PATH_MAX], bool secondary,
                        struct failure *failure);

/*
 * Puts `partial` in the place of the trace that is open as `file`, and never in another's. Later
 * jobs may have moved that trace from `name` to a numbered name.
 */
bool trace_name_replace(int file, const char *name, const char *partial, struct failure *failure);
