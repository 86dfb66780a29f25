/* Reads a rank's events, by thread and then in the order in which they ended, a slab at a time. */
#pragma once

#include "analysis/trace.h"
#include "common/array.h"

struct operation {
    enum operation_kind kind;
    int64_t communicator, peer, tag, bytes;
    int64_t request; /* in a call that does not communicate, only a correlation id */
};

struct event {
    int64_t start_ns, end_ns, node, calls, operations;
};

/* A thread, or a named track such as a device's stream, and its rows among the rank's. */
struct thread {
    int64_t rank, number, pid, thread_id;
    bool is_main;
    int64_t first_event, events, first_operation, operations;
    char name[128]; /* empty for a thread */
};

typedef ARRAY(struct thread) thread_list;

/* Replaces what the list held. */
bool events_list_threads(struct trace *trace, int64_t rank, thread_list *threads);

/* Some of the rows of one table that belong to a rank. */
struct window {
    struct rows rows;
    int64_t first; /* the row, within the rank, that `rows` begins with */
};

struct events {
    struct trace *trace;
    int64_t rank, slab_rows;
    int64_t next_event, end_event, next_operation, next_sample, nodes;
    struct window timeline, operations, envelopes, samples;
    struct operation *known; /* envelopes, each with its row + 1 in place of a request */
    size_t known_count;
};

/* `readers` is how many will be open at one time. */
void events_open(struct events *events, struct trace *trace, int64_t rank, size_t readers);
/* Limits the reading to one thread. */
void events_seek(struct events *events, const struct thread *thread);
void events_close(struct events *events);

/* False at the end, and on a failure, which the trace then holds. */
bool events_next(struct events *events, struct event *event);
/* One of the operations of the event that was read last. */
bool events_operation(struct events *events, const struct event *event, int64_t index,
                      struct operation *operation);
/* The rank's next sample, if it was taken by `until_ns`. */
bool events_next_sample(struct events *events, int64_t until_ns, struct event *sample);
