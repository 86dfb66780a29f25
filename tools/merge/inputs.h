/*
 * This module finds what the programs have left, and makes a trace of each spool and checkpoint
 * among it.
 */
#pragma once

#include "analysis/trace/trace.h"
#include "common/array.h"

struct input {
    char *name; /* as the user knows it */
    char *path; /* of its trace */
    struct trace_facts facts;
    ARRAY(int32_t) function_ids; /* in the merged trace, by the input's own ids */
    int64_t *merged_ranks; /* by the input's own ranks; -1 if another input has the rank too */
};

typedef ARRAY(struct input) merge_inputs;

/* `path` is a trace, a spool, a checkpoint, or a folder that holds any number of those. */
bool inputs_add(merge_inputs *inputs, const char *path, struct failure *failure);
void inputs_free(merge_inputs *inputs);

/* Closes an input's trace. Returns false, with the reason in `failure`, if reading it has failed.
 */
bool inputs_close(struct trace *trace, struct failure *failure);
