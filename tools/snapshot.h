/*
 * This module makes a passing trace of a job that has not written its own, from the job's spool or
 * checkpoint.
 */
#pragma once

#include "analysis/trace/trace.h"

#include <limits.h>

enum snapshot_detail {
    SNAPSHOT_WHOLE,
    SNAPSHOT_QUICK, /* only a few ranks keep their timelines, and native code gets no further names
                     */
};

/*
 * Writes a snapshot into a scratch file (scratch.h), and gives the file's path. The job is left
 * alone.
 */
bool snapshot_write(char path[PATH_MAX], const char *folder, enum snapshot_detail detail,
                    struct failure *failure);
/* Writes a snapshot and opens it, and leaves no file behind. Close the trace even if this fails. */
bool snapshot_open(struct trace *trace, const char *folder, enum snapshot_detail detail);
