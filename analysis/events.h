/* Reads a rank's events, by thread and then in the order in which they ended, a slab at a time. */
#ifndef MPYPROF_EVENTS_H
#define MPYPROF_EVENTS_H

#include "analysis/trace.h"

struct operation {
    enum operation_kind kind;
    int64_t communicator, peer, tag, bytes, request;
};

struct event {
    int64_t start_ns, end_ns, node, calls, operations;
};

/* A window on the rows of one table that belong to a rank. */
struct window {
    struct rows rows;
    int64_t first; /* the row, within the rank, that `rows` begins with */
};

struct events {
    struct trace *trace;
    int64_t rank, slab_rows;
    int64_t next_event, end_event, next_operation, nodes;
    struct window timeline, operations, envelopes;
};

void events_open(struct events *events, struct trace *trace, int64_t rank);
void events_close(struct events *events);

/* False at the end, and on a failure, which the trace then holds. */
bool events_next(struct events *events, struct event *event);
/* One of the operations of the event that was read last. */
bool events_operation(struct events *events, const struct event *event, int64_t index,
                      struct operation *operation);

#endif
