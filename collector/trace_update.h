/* This module replaces the tables of names in a finished trace. */
#pragma once

#include "common/array.h"
#include "common/text.h"

struct function_row {
    int64_t kind;
    const char *name;
    const char *file;
    const char *module;
    int64_t line;
    int64_t library;
    int64_t address;
};

struct inline_row {
    int64_t address;
    int64_t function;
};

struct trace_names {
    ARRAY(struct function_row) functions;
    ARRAY(struct inline_row) inlines;
};

/*
 * Works on a copy that then takes the trace's place, unless the trace is over 1 GiB. `file` is the
 * trace whose names were read. That trace is the one that changes, even if a later job has taken
 * `path`.
 */
bool trace_update_names(const char *path, int file, const struct trace_names *names,
                        struct failure *failure);
