/*
 * This module finds where a call stands in the text of the function that makes it. A timeline
 * cannot tell an inner loop from a plain one that writes an output in every tenth step, but
 * indentation can.
 */
#pragma once

#include "analysis/lines/user_lines.h"
#include "analysis/timeline/segments.h"

struct call_line {
    bool is_known;       /* the rest is set only if the line's text is known */
    int level;           /* how many blocks lie between the function's body and the call */
    size_t lines;        /* how many lines of that level samples saw making the call */
    bool is_conditional; /* the line itself begins with a condition */
    bool by_library;     /* an MPI call that compiled code makes, maybe many times for one line */
};

/* On failure the trace says why. */
struct call_line call_line_find(struct user_lines *lines, const struct rank_timeline *timeline,
                                int64_t rank, int64_t node);

/*
 * Returns whether a sample saw the node's caller on a statement outside the block of `level` in the
 * course of `interval`. If that block is a loop's body, there is then another loop around it.
 */
bool call_line_was_left(struct user_lines *lines, const struct rank_timeline *timeline,
                        int64_t rank, int64_t node, int level, struct interval interval);
