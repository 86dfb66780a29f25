/*
 * This module finds the step among nested loops. A step is a turn of the outermost loop. The call
 * that recurs most regularly may instead be an iteration of an inner loop, or an output that only
 * some steps write.
 */
#pragma once

#include "analysis/lines/user_lines.h"
#include "analysis/phases/recurrence.h"

struct nest {
    const struct rank_timeline *timeline;
    struct user_lines *lines;
    int64_t rank;
    struct recurrence *by_node; /* the candidates among them have been measured */
    struct interval inner;      /* gets the extent of the inner loops; empty without any */
};

/* Returns the node whose calls mark the steps. Its calls may have been joined, one for each step.
 */
struct recurrence *nested_loops_find_step(struct nest *nest, struct recurrence *marker);
