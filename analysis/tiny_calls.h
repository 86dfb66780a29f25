/* A filter that would remove most of the profiler's overhead, where tiny calls cause it. */
#pragma once

#include "analysis/profile.h"

struct tiny_calls {
    char exclude[80]; /* a value for MPYPROF_EXCLUDE; empty if there is none to propose */
    double share;     /* of all calls, that it would leave out */
};

struct tiny_calls tiny_calls_find(const struct profile *profile);
