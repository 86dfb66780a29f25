/*
 * This module gives a rank's tables as they would be had nothing been recorded outside one region.
 */
#pragma once

#include "analysis/trace/trace.h"

struct region {
    struct trace *trace;
    bool *is_region; /* by function: several may share the name */
    const struct rows *functions;
    bool misses_folded; /* some rank has folded paths, whose calls cannot be placed */

    /* The rest describes the rank that was read last. */
    int64_t rank;
    struct rows nodes;    /* the nodes within the region, with the region at the top */
    int64_t *node_by_row; /* maps the rank's own nodes to rows of `nodes`, or to -1 */
                          /*
                           * This is the main thread if it ran the region at all, or else the thread that spent most time
                           * in it. It is -1 if no thread ran the region.
                           */
    int64_t thread;
    int64_t time_ns;        /* of that thread */
    int64_t mpi_ns;         /* of that thread */
    int64_t io_ns;          /* of that thread */
    int64_t device_wait_ns; /* of that thread */
};

/*
 * If no region has the name, any function's name will do. If no function has it either, the failure
 * lists the regions.
 */
bool region_open(struct region *region, struct trace *trace, const struct rows *functions,
                 const char *name);
void region_close(struct region *region);

bool region_visit(struct region *region, int64_t rank);
/*
 * Reads a rank's nodes, totals, counters, counts, lines or messages. Messages come from the
 * timeline.
 */
bool region_read(struct region *region, enum table_id table, int64_t rank, struct rows *rows);
