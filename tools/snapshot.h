/* Makes a passing trace of a job that has not written its own, from its spool or its checkpoint. */
#pragma once

#include "analysis/trace/trace.h"

#include <limits.h>

enum snapshot_detail {
    SNAPSHOT_WHOLE,
    SNAPSHOT_QUICK, /* only a few ranks keep their timelines, and native code gets no further names
                     */
};

/* Writes it into a scratch file (scratch.h), and gives that file's path. The job is left alone. */
bool snapshot_write(char path[PATH_MAX], const char *folder, enum snapshot_detail detail,
                    struct failure *failure);
/* Likewise, but opens it, and leaves no file. Close the trace either way. */
bool snapshot_open(struct trace *trace, const char *folder, enum snapshot_detail detail);
