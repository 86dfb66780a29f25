/* The lines of the program's own that take longest in the main loop, from a few ranks' samples. */
#pragma once

#include "analysis/phases.h"
#include "analysis/user_lines.h"

enum { MOST_HOT_LINES = 20 };

struct hot_lines {
    size_t count;
    struct hot_line {
        struct user_line line; /* on the rank where it takes longest */
        double mean_s;
    } list[MOST_HOT_LINES];
    double total_s; /* the mean of all lines' time */
};

/* Of the whole run if it has no main loop. Imports and idle threads are left out. */
void hot_lines_find(struct hot_lines *hot, struct user_lines *lines, const struct phases *phases);
