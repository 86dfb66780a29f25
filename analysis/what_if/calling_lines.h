/*
 * This module finds which of a caller's lines made the calls of each of the program's own
 * functions, on one rank.
 *
 * The call tree does not say. But a sample counts for every line of the program's on its stack, so
 * the rows of a calling line and of its callee begin or end at the same moments. The line's text
 * may name the callee too. A callee that several lines call is shared by those lines' times.
 */
#pragma once

#include "analysis/lines/line_samples.h"

struct calling_line {
    const struct function_profile *function;
    const struct function_profile *site;
    int64_t thread;
    double callees_s;
};

struct line_call {
    size_t line;  /* a place in `lines` */
    int64_t node; /* the callee */
    double share; /* a share of the callee's time that this line's calls took */
};

struct calling_lines {
    ARRAY(struct calling_line) lines;
    ARRAY(struct line_call) calls;
};

/* `samples` must have their nodes. Zero-initialise `found`. Returns false when out of memory. */
bool calling_lines_find(struct calling_lines *found, const struct line_samples *samples,
                        const struct rows *nodes);
void calling_lines_free(struct calling_lines *found);
