/*
 * This header gives the HDF5 file behind an open trace (trace.c), for code that writes one trace
 * from another.
 */
#pragma once

#include "format/trace_file.h"

struct trace;

/* Returns the properties with which a trace is opened. The caller closes them. */
hid_t trace_hdf5_access(void);
hid_t trace_hdf5_file(const struct trace *trace);
/* Goes on with another open file, which it takes over, under the same path. */
bool trace_replace_file(struct trace *trace, hid_t file);
