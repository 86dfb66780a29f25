/* This module sends standard output to a file, which takes its name only once it is whole. */
#pragma once

#include "analysis/trace/trace.h"

#include <limits.h>

/*
 * A signature tells a file of ours. It is a text within the file's first or last few hundred bytes.
 */
struct signature {
    const char *text;
    bool at_end;
};

struct output {
    struct trace *trace; /* the output is made from it, and it takes any failure */
    struct signature signature;
    bool force;
    char path[PATH_MAX];
    char partial[PATH_MAX];
};

/* Whether `path` is free, or holds a file that may be replaced. The trace itself never may be. */
bool output_may_replace(const struct output *output, const char *path);
/* "-", a pipe and a device are written to directly. */
bool output_open(struct output *output, const char *path);
/* Gives the file its name, or removes it if the trace holds a failure. */
bool output_close(struct output *output);
/* Notes that `path` could not be written, because of errno. Returns false. */
bool output_failed(const struct output *output, const char *path);
/* Notes that what is at `path` is not ours to replace. Returns false. */
bool output_refuse(const struct output *output, const char *path);
