/* This module estimates from the samples what the ranks' main threads have done lately. */
#pragma once

#include "analysis/lines/user_lines.h"

enum { MOST_RECENT_LINES = 5 };

struct recent_lines {
    /* This is the share of the ranks' time outside communication, or NaN without samples. */
    double useful_share;
    size_t count;
    struct recent_line {
        struct user_line line; /* on the rank where it takes longest */
        double share;          /* a share of all ranks' time */
        double largest_share;  /* the share of the time of the rank in `line` */
    } list[MOST_RECENT_LINES]; /* by the largest share */
};

/* Looks at a sample of the ranks, since a moment. On failure the trace says why. */
bool recent_lines_find(struct recent_lines *recent, const struct user_lines *lines,
                       int64_t since_ns);
