/* This module estimates the part of the profiler's cost that a trace cannot measure. */
#pragma once

#include "analysis/trace/trace.h"

/* Returns how long it took to write the rank's part of the trace, judged by that part's size. */
double overhead_of_writing_s(const struct trace *trace, int64_t rank);
