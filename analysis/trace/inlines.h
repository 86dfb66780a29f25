/*
 * This module tells which functions are inlined at an address. The trace's nodes and totals name
 * only the outer function.
 */
#pragma once

#include "analysis/trace/trace.h"
#include "common/map.h"

struct inlines {
    struct rows rows;
    struct map first_by_address; /* maps an address to its first row + 1 */
};

bool inlines_read(struct inlines *inlines, struct trace *trace);
void inlines_free(struct inlines *inlines);
/*
 * Points `functions` to the functions inlined at an address, outermost first. Returns how many
 * there are.
 */
size_t inlines_at(const struct inlines *inlines, int64_t address, const int64_t **functions);
/*
 * Adds rows of totals for the functions inlined in a rank's nodes, and moves their own time to
 * those rows.
 */
bool inlines_add_totals(const struct inlines *inlines, struct trace *trace,
                        const struct rows *nodes, struct rows *totals);
