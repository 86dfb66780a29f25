#include "analysis/events.h"

enum { SLAB_ROWS = 1 << 16 };

void events_open(struct events *events, struct trace *trace, int64_t rank)
{
    *events = (struct events){trace, rank, SLAB_ROWS,
                              .end_event = trace_rank_rows(trace, TABLE_TIMELINE, rank),
                              .nodes = trace_rank_rows(trace, TABLE_NODES, rank)};
}

void events_close(struct events *events)
{
    rows_free(&events->timeline.rows);
    rows_free(&events->operations.rows);
    rows_free(&events->envelopes.rows);
}

static bool move_window(struct events *events, enum table_id table, struct window *window,
                        int64_t row)
{
    struct trace *trace = events->trace;
    int64_t rows = trace_rank_rows(trace, table, events->rank), count = events->slab_rows;
    if (row < 0 || row >= rows)
        return trace_damaged(trace, table);
    window->first = row;
    /* An envelope recurs only while the writer remembers it, so most lie a little way back. */
    if (table == TABLE_ENVELOPES) {
        count = SLAB_ROWS;
        window->first = row > count / 2 ? row - count / 2 : 0;
    }
    return trace_read(trace, table, trace->index[table][events->rank] + window->first,
                      rows - window->first < count ? rows - window->first : count, &window->rows);
}

/* The row's place in the window, or -1. */
ALWAYS_INLINE int64_t place_of(struct events *events, enum table_id table, struct window *window,
                               int64_t row)
{
    bool there = (uint64_t)(row - window->first) < window->rows.count ||
                 move_window(events, table, window, row);
    return there ? row - window->first : -1;
}

bool events_next(struct events *events, struct event *event)
{
    int64_t i = events->next_event < events->end_event
                    ? place_of(events, TABLE_TIMELINE, &events->timeline, events->next_event++)
                    : -1;
    if (i < 0)
        return false;
    int64_t *const *column = events->timeline.rows.numbers;
    *event = (struct event){column[TIMELINE_start_ns][i],
                            column[TIMELINE_start_ns][i] + column[TIMELINE_duration_ns][i],
                            column[TIMELINE_node][i], column[TIMELINE_calls][i],
                            column[TIMELINE_operations][i]};
    events->next_operation += event->operations;
    return (event->node >= 0 && event->node < events->nodes && event->operations >= 0 &&
            event->end_ns >= event->start_ns) ||
           trace_damaged(events->trace, TABLE_TIMELINE);
}

bool events_operation(struct events *events, const struct event *event, int64_t index,
                      struct operation *operation)
{
    int64_t i = place_of(events, TABLE_OPERATIONS, &events->operations,
                         events->next_operation - event->operations + index);
    int64_t *const *own = events->operations.rows.numbers;
    int64_t e =
        i < 0 ? -1
              : place_of(events, TABLE_ENVELOPES, &events->envelopes, own[OPERATIONS_envelope][i]);
    if (e < 0)
        return false;
    int64_t *const *column = events->envelopes.rows.numbers;
    *operation = (struct operation){(enum operation_kind)column[ENVELOPES_kind][e],
                                    column[ENVELOPES_communicator][e],
                                    column[ENVELOPES_peer][e],
                                    column[ENVELOPES_tag][e],
                                    column[ENVELOPES_bytes][e],
                                    own[OPERATIONS_request][i]};
    return true;
}
