/*
 * These functions add a rank's rows to the trace's tables. Each fills some of `tables`, which is
 * indexed by table_id.
 */
#pragma once

#include "collector/rank.h"
#include "collector/table.h"

typedef void rank_rows(const struct rank *rank, struct table *tables);

/*
 * Fills timeline, operations, envelopes, samples, holes and stalls. It must run before
 * rank_rows_of_threads.
 */
rank_rows rank_rows_of_timeline;
/* Fills threads, nodes, stacks and waits. */
rank_rows rank_rows_of_threads;
/* Fills totals, counters, counts and node_counts. */
rank_rows rank_rows_of_totals;
/* Fills lines and line_samples. */
rank_rows rank_rows_of_lines;
/* Fills line_times, machine_times and call_times. */
rank_rows rank_rows_of_times;
/* Fills communicators and messages. */
rank_rows rank_rows_of_messages;
/* Fills files, memory and memory_lines. */
rank_rows rank_rows_of_resources;
/* Fills processes and last_lines. */
rank_rows rank_rows_of_processes;
/* Fills ranks. */
rank_rows rank_row;

/* Returns the larger of the two sizes, or TRACE_UNKNOWN if the rank's children were not watched. */
int64_t rank_memory_with_children(const struct rank *rank, int64_t own_bytes, int64_t family_bytes);

static inline int64_t rank_node_bytes(const struct spool_node *node)
{
    return node->flags & NODE_BYTES_UNKNOWN ? TRACE_UNKNOWN : node->bytes;
}
