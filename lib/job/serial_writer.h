/* This module has the serial collector write a trace, and tells the user where a run has gone. */
#pragma once

#include "common/text.h"

#include <limits.h>

/*
 * The collector runs in a process of its own, so that no HDF5 comes into the program. `only_owner`
 * may be 0.
 */
bool serial_writer_run(const char *folder, int only_owner, char trace[PATH_MAX],
                       struct failure *failure);
void serial_writer_announce(const char *trace);
void serial_writer_say_kept(const char *why, const char *folder);
