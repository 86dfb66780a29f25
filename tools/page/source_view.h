/*
 * This module prints the data of a page's source view: one run's files, and its lines by rank and
 * over time.
 */
#pragma once

#include "analysis/ledger/line_grid.h"
#include "tools/json.h"

struct line_causes;

struct source_view {
    struct user_lines *lines;
    const struct line_grid *grid;
    const struct line_causes *causes; /* NULL if the waits are not known */
    const double *gains_s;            /* by the grid's line, or NULL */
    size_t views_on_page;             /* which share the room that a page has for source */
};

/* Prints an object under "source", which source_model.js reads. A failure is left in the trace. */
void source_view_print(struct json *json, const struct source_view *view);
