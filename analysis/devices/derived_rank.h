/*
 * This module holds one rank's call paths while they are derived: the paths that were measured, and
 * those that are added.
 */
#pragma once

#include "analysis/timeline/events.h"
#include "common/map.h"

/* This is what the derivation needs of the trace's functions. */
struct device_functions {
    struct rows rows;
    int64_t *call_of; /* by function: the call of NCCL that a transfer stands for, or -1 */
    int64_t send;     /* the function nccl:send, or -1 */
    int64_t recv;     /* the function nccl:recv, or -1 */
    int64_t awaited_work;
};

struct derived_node {
    int64_t cells[NODES_COLUMN_COUNT];
    int64_t samples;         /* with this node as the innermost call */
    int64_t blocked_samples; /* those in which the thread was blocked */
    int64_t listed_events;   /* of a transfer, as far as the timeline has it */
    int64_t listed_bytes;    /* the bytes of those events */
};

struct derived_rank {
    struct trace *trace;
    const struct device_functions *functions;
    int64_t rank;
    int64_t span_start_ns;
    int64_t span_end_ns;
    thread_list threads;
    struct rows thread_rows; /* the sweep writes the devices' busy times here */
    struct rows measured_nodes;
    struct rows communicators;
    ARRAY(struct derived_node) nodes; /* the measured ones come first */
    struct map added_nodes;           /* maps a place to its node's row + 1 */
    struct map sent;                  /* struct sent_messages, by peer */
};

struct sent_messages {
    int64_t count;
    int64_t bytes;
};

/* Free each of these either way. On failure the trace says why. */
bool device_functions_read(struct device_functions *functions, struct trace *trace);
void device_functions_free(struct device_functions *functions);
/* The caller sets the first five fields of `rank`. */
bool derived_rank_read(struct derived_rank *rank);
void derived_rank_free(struct derived_rank *rank);

static inline int64_t *derived_node_cells(const struct derived_rank *rank, int64_t node)
{
    return rank->nodes.items[node].cells;
}

static inline enum function_kind derived_node_kind(const struct derived_rank *rank, int64_t node)
{
    int64_t function = derived_node_cells(rank, node)[NODES_function];
    return (enum function_kind)rank->functions->rows.numbers[FUNCTIONS_kind][function];
}

struct node_place {
    int64_t thread;
    int64_t parent;
    int64_t function;
    int64_t site;
    int64_t origin; /* the work on a device that explains it, or -1 */
};

/*
 * Returns the added node at this place, and makes it if it is new. Returns -1 when out of memory.
 */
int64_t derived_rank_find_node(struct derived_rank *rank, struct node_place place);
