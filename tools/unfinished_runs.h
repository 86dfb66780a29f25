/* This module finds what a run that never wrote its trace has left behind. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* Whether `path` is a spool or a checkpoint, or a folder that holds one. */
bool unfinished_run_at(const char *path);
/* Finds the folder of the latest run that began after `after_unix_ns` and was to write `trace`. */
bool unfinished_run_of(const char *trace, int64_t after_unix_ns, char folder[PATH_MAX]);
