/*
 * This module finds what makes up one line's time: library and native functions, MPI calls and
 * calls on files.
 */
#pragma once

#include "analysis/ledger/classes.h"
#include "analysis/lines/user_lines.h"

enum { MOST_LINE_PARTS = 12 };

/* No time is in two parts. All shares are estimates from the samples of the line's rank. */
struct line_parts {
    double library_share; /* a share of the line's time, beneath Python functions of libraries */
    size_t count;
    struct line_part {
        enum ledger_class time_class;
        const struct function_profile *function; /* NULL for the line's own code, and for files */
        double share;
    } list[MOST_LINE_PARTS]; /* the largest first */
};

struct line_parts line_parts_find(struct user_lines *lines, const struct user_line *line);
