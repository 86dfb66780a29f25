#include "analysis/timeline/events.h"

#include <sys/param.h>

enum { ROWS_IN_ALL = 1 << 20, MOST_ROWS = 1 << 16, FEWEST_ROWS = 128 };

static void link_starter(thread_list *threads)
{
    struct event_range starter = {0};
    FOR_EACH (thread, *threads)
        if (thread->has_handed_over)
            starter = (struct event_range){.next_event = thread->first_event,
                                           .end_event = thread->first_event + thread->events,
                                           .next_operation = thread->first_operation};
    FOR_EACH (thread, *threads)
        if (thread->is_main)
            thread->starter = starter;
}

bool events_list_threads(struct trace *trace, int64_t rank, thread_list *threads)
{
    struct rows rows = {0};
    int64_t first_event = 0;
    int64_t first_operation = 0;
    bool well = trace_read_rank(trace, TABLE_THREADS, rank, &rows);
    threads->count = 0;
    for (size_t i = 0; i < rows.count && well; i++) {
        int64_t *const *column = rows.numbers;
        int64_t events = column[THREADS_events][i];
        struct thread thread = {.rank = rank,
                                .number = (int64_t)i,
                                .pid = column[THREADS_pid][i],
                                .thread_id = column[THREADS_thread_id][i],
                                .is_main = column[THREADS_main][i],
                                .first_event = first_event,
                                .events = events,
                                .first_operation = first_operation,
                                .operations = column[THREADS_operations][i]};
        thread.has_handed_over = column[THREADS_handed_over][i] && !thread.is_main;
        TEXT_SET(thread.name, "%s", rows_text(&rows, THREADS_name, i));
        if (events < 0 || events > trace_rank_rows(trace, TABLE_TIMELINE, rank) - first_event)
            well = trace_damaged(trace, TABLE_THREADS);
        else
            well = ARRAY_PUSH(*threads, thread) || trace_out_of_memory(trace);
        first_event += events;
        first_operation += thread.operations;
    }
    rows_free(&rows);
    if (well)
        link_starter(threads);
    return well;
}

void events_seek(struct events *events, const struct thread *thread)
{
    events->next_event = thread->first_event;
    events->end_event = thread->first_event + thread->events;
    events->next_operation = thread->first_operation;
    events->has_two_threads = false;
}

void events_seek_with_starter(struct events *events, const struct thread *thread,
                              int64_t job_end_ns)
{
    events_seek(events, thread);
    events->has_two_threads = thread->starter.next_event < thread->starter.end_event;
    events->waiting.range = thread->starter;
    events->waiting.is_starter = true;
    events->waiting.worker_has_begun = false;
    events->waiting.job_end_ns = job_end_ns;
}

void events_open(struct events *events, struct trace *trace, int64_t rank, size_t readers)
{
    int64_t share = ROWS_IN_ALL / (int64_t)readers;
    *events = (struct events){.trace = trace,
                              .rank = rank,
                              .slab_rows = MIN(MAX(share, FEWEST_ROWS), MOST_ROWS),
                              .end_event = trace_rank_rows(trace, TABLE_TIMELINE, rank),
                              .nodes = trace_rank_rows(trace, TABLE_NODES, rank)};
}

void events_close(struct events *events)
{
    rows_free(&events->timeline.rows);
    rows_free(&events->operations.rows);
    rows_free(&events->envelopes.rows);
    rows_free(&events->samples.rows);
    rows_free(&events->waiting.timeline.rows);
    rows_free(&events->waiting.operations.rows);
    free(events->known);
    events->known = NULL;
}

static bool move_window(struct events *events, enum table_id table, struct window *window,
                        int64_t row)
{
    struct trace *trace = events->trace;
    int64_t rows = trace_rank_rows(trace, table, events->rank);
    int64_t count = table == TABLE_ENVELOPES ? events->slab_rows / 8 : events->slab_rows;
    if (row < 0 || row >= rows)
        return trace_damaged(trace, table);
    bool is_untimed = table == TABLE_TIMELINE && row < events->first_timed;
    int64_t left = rows - row;
    uint64_t columns = UINT64_MAX;
    if (is_untimed) {
        left = events->first_timed - row;
        columns = 1 << TIMELINE_node | 1 << TIMELINE_operations;
    }
    window->first = row;
    return trace_read_columns(trace, table, columns, trace->index[table][events->rank] + row,
                              MIN(left, count), &window->rows);
}

int64_t events_end_ns(struct trace *trace, int64_t rank, int64_t row)
{
    struct rows rows = {0};
    bool well = trace_read_columns(trace, TABLE_TIMELINE,
                                   1 << TIMELINE_start_ns | 1 << TIMELINE_duration_ns,
                                   trace->index[TABLE_TIMELINE][rank] + row, 1, &rows);
    int64_t end_ns = 0;
    if (well)
        end_ns = rows.numbers[TIMELINE_start_ns][0] + rows.numbers[TIMELINE_duration_ns][0];
    rows_free(&rows);
    return end_ns;
}

void events_omit_times(struct events *events, int64_t until_ns)
{
    enum { WORTH_SEARCHING = 1 << 14, FIRST_STEPS = 16 };
    if (events->has_two_threads)
        return;
    int64_t early = events->next_event;
    int64_t late = events->end_event;
    for (int64_t step = (late - early) / FIRST_STEPS + WORTH_SEARCHING;
         late - early > WORTH_SEARCHING;) {
        int64_t row = early + MIN(step, (late - early) / 2);
        if (events_end_ns(events->trace, events->rank, row) < until_ns)
            early = row;
        else
            late = row;
    }
    events->first_timed = early;
}

/* Returns the row's place in the window, or -1. */
ALWAYS_INLINE int64_t place_of(struct events *events, enum table_id table, struct window *window,
                               int64_t row)
{
    bool there = (uint64_t)(row - window->first) < window->rows.count ||
                 move_window(events, table, window, row);
    return there ? row - window->first : -1;
}

/*
 * Returns the times and operations of a thread's next event. If it has none, both times are
 * INT64_MAX.
 */
static struct event peek(struct events *events, struct window *window, int64_t row, int64_t end_row)
{
    int64_t i = -1;
    if (row < end_row)
        i = place_of(events, TABLE_TIMELINE, window, row);
    if (i < 0)
        return (struct event){.start_ns = INT64_MAX, .end_ns = INT64_MAX};
    int64_t *const *column = window->rows.numbers;
    return (struct event){.start_ns = column[TIMELINE_start_ns][i],
                          .end_ns = column[TIMELINE_start_ns][i] + column[TIMELINE_duration_ns][i],
                          .operations = column[TIMELINE_operations][i]};
}

static void swap_threads(struct events *events)
{
    struct waiting_thread *waiting = &events->waiting;
    struct waiting_thread next = *waiting;
    waiting->range = (struct event_range){.next_event = events->next_event,
                                          .end_event = events->end_event,
                                          .next_operation = events->next_operation};
    waiting->timeline = events->timeline;
    waiting->operations = events->operations;
    waiting->is_starter = !next.is_starter;
    events->next_event = next.range.next_event;
    events->end_event = next.range.end_event;
    events->next_operation = next.range.next_operation;
    events->timeline = next.timeline;
    events->operations = next.operations;
}

/* Gives the turn to the thread whose next event ends first. */
static COLD void choose_thread(struct events *events)
{
    struct waiting_thread *waiting = &events->waiting;
    for (;; events->next_event++) {
        struct event own = peek(events, &events->timeline, events->next_event, events->end_event);
        struct event other =
            peek(events, &waiting->timeline, waiting->range.next_event, waiting->range.end_event);
        struct event starter = own;
        struct event worker = other;
        if (waiting->is_starter) {
            starter = other;
            worker = own;
        }
        if (other.end_ns < own.end_ns)
            swap_threads(events);
        if (waiting->is_starter) {
            waiting->worker_has_begun = true;
            return;
        }
        bool worker_runs = worker.end_ns != INT64_MAX &&
                           (waiting->worker_has_begun || worker.start_ns < starter.end_ns);
        if (!worker_runs || starter.operations || starter.end_ns >= waiting->job_end_ns)
            return;
    }
}

bool events_load_next(struct events *events)
{
    if (events->has_two_threads)
        choose_thread(events);
    if (events->next_event >= events->end_event)
        return false;
    bool well = place_of(events, TABLE_TIMELINE, &events->timeline, events->next_event) >= 0;
    events->next_event += !well;
    return well;
}

/* Envelopes are cached, since new ones come in order, but one that recurs may lie far back. */
static struct operation *slot_for(struct events *events, int64_t row)
{
    if (!events->known) {
        int64_t rows = trace_rank_rows(events->trace, TABLE_ENVELOPES, events->rank);
        for (events->known_count = 1; (int64_t)events->known_count < rows &&
                                      (int64_t)events->known_count < events->slab_rows + 1024;)
            events->known_count *= 2;
        events->known = calloc(events->known_count, sizeof *events->known);
    }
    if (!events->known)
        return NULL;
    return &events->known[(size_t)row & (events->known_count - 1)];
}

bool events_load_operation(struct events *events, int64_t position, struct operation *operation)
{
    int64_t i = place_of(events, TABLE_OPERATIONS, &events->operations, position);
    if (i < 0)
        return false;
    int64_t row = events->operations.rows.numbers[OPERATIONS_envelope][i];
    struct operation *known = slot_for(events, row);
    if (!known)
        return trace_out_of_memory(events->trace);
    if (known->envelope != row + 1) {
        int64_t e = place_of(events, TABLE_ENVELOPES, &events->envelopes, row);
        if (e < 0)
            return false;
        int64_t *const *column = events->envelopes.rows.numbers;
        *known = (struct operation){.kind = (enum operation_kind)column[ENVELOPES_kind][e],
                                    .communicator = column[ENVELOPES_communicator][e],
                                    .peer = column[ENVELOPES_peer][e],
                                    .tag = column[ENVELOPES_tag][e],
                                    .bytes = column[ENVELOPES_bytes][e],
                                    .envelope = row + 1};
    }
    *operation = *known;
    operation->request = events->operations.rows.numbers[OPERATIONS_request][i];
    return true;
}

bool events_next_sample(struct events *events, int64_t until_ns, struct event *sample)
{
    int64_t i = -1;
    if (events->next_sample < trace_rank_rows(events->trace, TABLE_SAMPLES, events->rank))
        i = place_of(events, TABLE_SAMPLES, &events->samples, events->next_sample);
    if (i < 0)
        return false;
    int64_t *const *column = events->samples.rows.numbers;
    *sample = (struct event){.start_ns = column[SAMPLES_start_ns][i],
                             .end_ns = column[SAMPLES_start_ns][i] + column[SAMPLES_duration_ns][i],
                             .node = column[SAMPLES_node][i]};
    if (sample->node < 0 || sample->node >= events->nodes)
        return trace_damaged(events->trace, TABLE_SAMPLES);
    events->next_sample += sample->end_ns <= until_ns;
    return sample->end_ns <= until_ns;
}
