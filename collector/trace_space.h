/*
 * This module makes sure of a trace's disk space before a group writes the trace. Within HDF5's
 * collective calls, a write that fails on one writer can leave the others waiting for ever.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These functions leave the cause of a failure in errno. */
bool trace_space_can_write(const char *path, int64_t size_bytes);
/*
 * Reserves the space. Where the file system cannot reserve, this only checks that the space is
 * free.
 */
bool trace_space_reserve(const char *path, int64_t size_bytes);
/* Gives back what was reserved past the file's end. */
void trace_space_release(const char *path);
