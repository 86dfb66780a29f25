/* This module holds the calls to HDF5 that the writer and the reader of a trace both need. */
#pragma once

#include "format/trace_schema.h"

#include <hdf5.h>

/* Silences HDF5's error stack, and returns file access properties that need no locks. */
hid_t trace_file_access(void);
/* The caller closes the types that these two return. */
hid_t trace_file_text_type(size_t size_bytes);
hid_t trace_file_integer_type(size_t size_bytes);

bool trace_file_write_facts(hid_t file, const struct trace_facts *facts);
/* Reads the facts that the file has. Returns whether they say that the file is a trace. */
bool trace_file_read_facts(hid_t file, struct trace_facts *facts);
