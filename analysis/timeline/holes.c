#include "analysis/timeline/holes.h"

#include "analysis/timeline/sorted_keys.h"

#include <sys/param.h>

_Static_assert((int)HOLES_thread == (int)STALLS_thread &&
                   (int)HOLES_start_ns == (int)STALLS_start_ns &&
                   (int)HOLES_end_ns == (int)STALLS_end_ns,
               "one function reads both tables");

static int by_start(const void *left, const void *right)
{
    const struct interval *a = left;
    const struct interval *b = right;
    return ORDER(a->from_ns, b->from_ns);
}

void interval_set_merge(interval_set *set)
{
    size_t count = 0;
    SORT(*set, by_start);
    FOR_EACH (next, *set) {
        if (count && next->from_ns <= set->items[count - 1].to_ns)
            set->items[count - 1].to_ns = MAX(set->items[count - 1].to_ns, next->to_ns);
        else
            set->items[count++] = *next;
    }
    set->count = count;
}

const struct interval *interval_set_from(const interval_set *set, int64_t ns)
{
    return set->items + sorted_count_up_to(SORTED_KEYS(set->items, set->count, to_ns), ns);
}

bool interval_set_holds(const interval_set *set, int64_t ns)
{
    const struct interval *found = interval_set_from(set, ns);
    return found < set->items + set->count && found->from_ns <= ns;
}

int64_t interval_set_next_edge(const interval_set *set, int64_t ns)
{
    const struct interval *found = interval_set_from(set, ns);
    if (found == set->items + set->count)
        return INT64_MAX;
    if (found->from_ns > ns)
        return found->from_ns;
    return found->to_ns;
}

int64_t interval_set_overlap_ns(const interval_set *set, struct interval interval)
{
    int64_t overlap_ns = 0;
    for (const struct interval *next = interval_set_from(set, interval.from_ns);
         next < set->items + set->count && next->from_ns < interval.to_ns; next++)
        overlap_ns +=
            MAX(MIN(next->to_ns, interval.to_ns) - MAX(next->from_ns, interval.from_ns), 0);
    return overlap_ns;
}

static bool read_intervals(interval_set *set, struct trace *trace, enum table_id table,
                           const struct thread *thread)
{
    const int64_t most_ns = INT64_MAX / 8;
    struct rows rows = {0};
    bool well = trace_read_rank(trace, table, thread->rank, &rows) &&
                trace_check_range(trace, table, &rows, HOLES_start_ns, -most_ns, most_ns) &&
                trace_check_range(trace, table, &rows, HOLES_end_ns, -most_ns, most_ns);
    for (size_t i = 0; i < rows.count && well; i++) {
        struct interval interval = {rows.numbers[HOLES_start_ns][i], rows.numbers[HOLES_end_ns][i]};
        if (rows.numbers[HOLES_thread][i] == thread->number && interval.from_ns < interval.to_ns)
            well = ARRAY_PUSH(*set, interval) || trace_out_of_memory(trace);
    }
    rows_free(&rows);
    interval_set_merge(set);
    return well;
}

bool holes_read(interval_set *set, struct trace *trace, const struct thread *thread)
{
    return read_intervals(set, trace, TABLE_HOLES, thread);
}

bool holes_read_stalls(interval_set *set, struct trace *trace, const struct thread *thread)
{
    return read_intervals(set, trace, TABLE_STALLS, thread);
}

int64_t holes_count_events(struct trace *trace, int64_t rank, int64_t thread)
{
    struct rows rows = {0};
    int64_t events = 0;
    trace_read_rank(trace, TABLE_HOLES, rank, &rows);
    for (size_t i = 0; i < rows.count; i++) {
        int64_t own = rows.numbers[HOLES_events][i];
        if ((thread < 0 || rows.numbers[HOLES_thread][i] == thread) && own > 0 &&
            own < INT64_MAX - events)
            events += own;
    }
    rows_free(&rows);
    return events;
}

int64_t holes_tag_modulus(struct trace *trace)
{
    struct rows rows = {0};
    int64_t modulus = 0;
    for (int64_t rank = 0; rank < trace->facts.ranks && !modulus; rank++) {
        if (!trace_rank_rows(trace, TABLE_HOLES, rank) ||
            !trace_read_columns(trace, TABLE_HOLES, 1 << HOLES_tag_modulus,
                                trace->index[TABLE_HOLES][rank], 1, &rows))
            continue;
        modulus = MAX(rows.numbers[HOLES_tag_modulus][0], 0);
    }
    rows_free(&rows);
    return modulus;
}
