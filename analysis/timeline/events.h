/*
 * This module reads a rank's events, by thread and then in the order in which they ended, a slab at
 * a time.
 */
#pragma once

#include "analysis/trace/trace.h"
#include "common/array.h"

struct operation {
    enum operation_kind kind;
    int64_t communicator;
    int64_t peer;
    int64_t tag;
    int64_t bytes;
    int64_t request;  /* in a call that does not communicate, only a correlation id */
    int64_t envelope; /* its row + 1, which decides all fields but `request` */
};

struct event {
    int64_t start_ns;
    int64_t end_ns;
    int64_t node;
    int64_t calls;
    int64_t operations;
};

struct event_range {
    int64_t next_event;
    int64_t end_event;
    int64_t next_operation;
};

/* This is a thread, or a named track such as a device's stream, and its rows among the rank's. */
struct thread {
    int64_t rank;
    int64_t number;
    int64_t pid;
    int64_t thread_id;
    bool is_main;
    int64_t first_event;
    int64_t events;
    int64_t first_operation;
    int64_t operations;
    char name[128];       /* empty for a thread */
    bool has_handed_over; /* it started the job, and left the work to the main thread */
    /* For the main thread, these are the rows of a thread that has handed over, if any. */
    struct event_range starter;
};

typedef ARRAY(struct thread) thread_list;

/* Replaces what the list held. */
bool events_list_threads(struct trace *trace, int64_t rank, thread_list *threads);

/* A window holds some of the rows of one table that belong to a rank. */
struct window {
    struct rows rows;
    int64_t first; /* the row, within the rank, that `rows` begins with */
};

/* Of two threads that are read as one, this is the thread that does not have the turn. */
struct waiting_thread {
    struct event_range range;
    struct window timeline;
    struct window operations;
    bool is_starter;
    bool worker_has_begun;
    int64_t job_end_ns;
};

struct events {
    struct trace *trace;
    int64_t rank;
    int64_t slab_rows;
    int64_t next_event;
    int64_t end_event;
    int64_t next_operation;
    int64_t next_sample;
    int64_t nodes;
    int64_t first_timed; /* see events_omit_times */
    struct window timeline;
    struct window operations;
    struct window envelopes;
    struct window samples;
    struct operation *known; /* a cache of envelopes */
    size_t known_count;
    bool has_two_threads;
    struct waiting_thread waiting;
};

/* `readers` is how many will be open at one time. */
void events_open(struct events *events, struct trace *trace, int64_t rank, size_t readers);
/* Limits the reading to one thread. */
void events_seek(struct events *events, const struct thread *thread);
/*
 * Works as events_seek does, but if another thread started the job for `thread`, the two are read
 * as one. While `thread` works, the starter only waits for it, and gives no events but its
 * communication.
 */
void events_seek_with_starter(struct events *events, const struct thread *thread,
                              int64_t job_end_ns);
void events_close(struct events *events);

/* These two do the rare part of the work of the two inline functions below. */
bool events_load_next(struct events *events);
bool events_load_operation(struct events *events, int64_t position, struct operation *operation);

static inline bool window_holds(const struct window *window, int64_t row)
{
    return (uint64_t)(row - window->first) < window->rows.count;
}

/* Returns false at the end, and on a failure, which the trace then holds. */
ALWAYS_INLINE bool events_next(struct events *events, struct event *event)
{
    bool is_at_hand = !events->has_two_threads && events->next_event < events->end_event &&
                      window_holds(&events->timeline, events->next_event);
    if (UNLIKELY(!is_at_hand) && !events_load_next(events))
        return false;
    int64_t i = events->next_event++ - events->timeline.first;
    int64_t *const *column = events->timeline.rows.numbers;
    *event = (struct event){.start_ns = column[TIMELINE_start_ns][i],
                            .end_ns = (int64_t)((uint64_t)column[TIMELINE_start_ns][i] +
                                                (uint64_t)column[TIMELINE_duration_ns][i]),
                            .node = column[TIMELINE_node][i],
                            .calls = column[TIMELINE_calls][i],
                            .operations = column[TIMELINE_operations][i]};
    events->next_operation += event->operations;
    return (event->node >= 0 && event->node < events->nodes && event->operations >= 0 &&
            event->end_ns >= event->start_ns) ||
           trace_damaged(events->trace, TABLE_TIMELINE);
}

/* Puts back the event that was read last. */
static inline void events_unread(struct events *events, const struct event *event)
{
    events->next_event--;
    events->next_operation -= event->operations;
}
/*
 * Most events that end before `until_ns`, but not the last, will come with times and calls of 0,
 * which is several times quicker.
 */
void events_omit_times(struct events *events, int64_t until_ns);
/* Returns the end of the event in one of a rank's rows. */
int64_t events_end_ns(struct trace *trace, int64_t rank, int64_t row);
/* Reads one of the operations of the event that was read last. */
ALWAYS_INLINE bool events_operation(struct events *events, const struct event *event, int64_t index,
                                    struct operation *operation)
{
    int64_t position = events->next_operation - event->operations + index;
    if (UNLIKELY(!events->known || !window_holds(&events->operations, position)))
        return events_load_operation(events, position, operation);
    int64_t *const *column = events->operations.rows.numbers;
    int64_t i = position - events->operations.first;
    int64_t envelope = column[OPERATIONS_envelope][i];
    const struct operation *known = &events->known[(size_t)envelope & (events->known_count - 1)];
    if (UNLIKELY(known->envelope != envelope + 1))
        return events_load_operation(events, position, operation);
    *operation = *known;
    operation->request = column[OPERATIONS_request][i];
    return true;
}

/* Reads the rank's next sample, if it was taken by `until_ns`. */
bool events_next_sample(struct events *events, int64_t until_ns, struct event *sample);
