/*
 * This module decides which of the inputs' ranks make up the merged trace, and refuses inputs that
 * do not belong in one trace. A process that is in several inputs, such as a spool and its
 * checkpoint, counts once, with its longest record.
 */
#pragma once

#include "tools/merge/inputs.h"

/* A member is one program, which is a rank both of an input and of the merged trace. */
struct member {
    struct input *input;
    int64_t rank;     /* within the input */
    uint64_t process; /* a hash of its host and pid */
    int64_t start_unix_ns;
    int64_t end_unix_ns;
    bool is_complete;
};

typedef ARRAY(struct member) merge_members;

/* Lists the members in the order of their start, and fills the inputs' `merged_ranks`. */
bool members_choose(merge_members *members, merge_inputs *inputs, struct failure *failure);
/* Returns the facts of the merged trace. */
struct trace_facts members_facts(const merge_members *members);
