/*
 * This module sums the ledger by line and class, to divide one run's runtime among them. It follows
 * the main thread of the rank that computes longest, so work that one rank does for all is charged
 * to its own line, and not to the call in which the others wait for it.
 */
#pragma once

#include "analysis/lines/user_lines.h"

/* The classes are those of enum time_class, and one for the runtime that the rank did not see. */
enum { COST_OTHER = TIME_CLASS_COUNT, COST_CLASSES };

struct line_cost {
    const struct function_profile *site; /* NULL for the time whose line is not known */
    double time_s[COST_CLASSES];
};

typedef ARRAY(struct line_cost) line_costs;

/* The costs add up to the runtime. On failure the trace says why. Free the items either way. */
bool line_costs_read(line_costs *costs, struct user_lines *lines);
