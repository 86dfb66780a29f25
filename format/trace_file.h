/* What the writer and the reader of a trace both ask of HDF5. */
#pragma once

#include "format/trace_schema.h"

#include <hdf5.h>

/* Silences HDF5's error stack, and returns file access properties that need no locks. */
hid_t trace_file_access(void);
/* The caller closes these. */
hid_t trace_file_text_type(size_t size_bytes);
hid_t trace_file_integer_type(size_t size_bytes);

bool trace_file_write_facts(hid_t file, const struct trace_facts *facts);
/* Reads those that are there. Returns whether they say that the file is a trace. */
bool trace_file_read_facts(hid_t file, struct trace_facts *facts);
