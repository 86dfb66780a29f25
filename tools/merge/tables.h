/*
 * This module writes the merged trace. Every table of the schema is carried over, and a column's
 * type and name say what must change in it, as format/trace_tables.def explains. One input is open
 * at a time.
 */
#pragma once

#include "tools/merge/functions.h"
#include "tools/merge/members.h"

/* A failure to write leaves `failure` empty, and its cause in errno. */
bool merged_tables_write(const char *path, const merge_members *members,
                         const struct merged_functions *functions, struct failure *failure);
