/*
 * This module derives what a process's waits for its GPUs were for.
 *
 * A trace holds what was measured on a GPU: each kernel, copy and operation of NCCL, and each call
 * that waited. What those waits were for is a judgement, which is made here, as the trace is read.
 * The result is a derived trace, in which NCCL's operations are requests of the main thread, so the
 * replay, the efficiencies and the exports need to know nothing of GPUs.
 */
#pragma once

#include "analysis/trace/trace.h"

/* Writes the derived form of a trace whose version is TRACE_WITH_DEVICES. */
bool derived_trace_write(struct trace *measured, const char *path);
/*
 * If the open trace has work on devices, this replaces the trace by its derived form, in a
 * temporary file that has no name. On failure the trace says why. Close the trace either way.
 */
bool derived_trace_substitute(struct trace *trace);
