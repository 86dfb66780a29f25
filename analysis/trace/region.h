/* A rank's tables as they would be had nothing been recorded outside one region. */
#pragma once

#include "analysis/trace/trace.h"

struct region {
    struct trace *trace;
    bool *is_region; /* by function: several may share the name */
    const struct rows *functions;
    bool misses_folded; /* some rank has folded paths, whose calls cannot be placed */

    /* Of the rank that was read last. */
    int64_t rank;
    struct rows nodes;    /* those within, with the region at the top */
    int64_t *node_by_row; /* from the rank's own nodes to those, or -1 */
    int64_t thread;       /* that spent most time in it, the main one if that did at all; or -1 */
    int64_t time_ns, mpi_ns;       /* of that thread */
    int64_t io_ns, device_wait_ns; /* likewise */
};

/* Any function's name will do, if no region has it. Otherwise the failure lists the regions. */
bool region_open(struct region *region, struct trace *trace, const struct rows *functions,
                 const char *name);
void region_close(struct region *region);

bool region_visit(struct region *region, int64_t rank);
/* nodes, totals, counters, counts, lines or messages. Messages come from the timeline. */
bool region_read(struct region *region, enum table_id table, int64_t rank, struct rows *rows);
