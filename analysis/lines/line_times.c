#include "analysis/lines/line_times.h"

#include "common/hash.h"
#include "common/map.h"

static bool read_rows(struct trace *trace, int64_t rank, struct rows *rows, struct rows *threads)
{
    enum table_id table = TABLE_LINE_TIMES;
    int64_t functions = trace->rows[TABLE_FUNCTIONS];
    return trace_read_rank(trace, table, rank, rows) &&
           trace_read_rank(trace, TABLE_THREADS, rank, threads) &&
           trace_check_range(trace, table, rows, LINE_TIMES_thread, -1, (int64_t)threads->count) &&
           trace_check_range(trace, table, rows, LINE_TIMES_function, 0, functions) &&
           trace_check_range(trace, table, rows, LINE_TIMES_site, 0, functions) &&
           trace_check_range(trace, table, rows, LINE_TIMES_time_ns, 0, INT64_C(1) << 56);
}

static uint64_t series_of(const struct line_sample *sample)
{
    return hash_add(hash_add(hash_add(0, (uint64_t)sample->thread), (uint64_t)sample->site->id),
                    sample->state);
}

static struct line_sample cell_at(const struct profile *profile, int64_t rank,
                                  const struct rows *rows, const struct rows *threads, size_t row)
{
    int64_t *const *column = rows->numbers;
    int64_t thread = column[LINE_TIMES_thread][row];
    int64_t pid = profile->rank_rows.numbers[RANKS_pid][rank];
    return (struct line_sample){
        .function = &profile->functions[column[LINE_TIMES_function][row]],
        .site = &profile->functions[column[LINE_TIMES_site][row]],
        .thread = thread,
        .node = -1,
        .state = (enum sample_state)column[LINE_TIMES_state][row],
        .on_main_thread = thread >= 0 && threads->numbers[THREADS_main][thread],
        .in_child = thread >= 0 && threads->numbers[THREADS_pid][thread] != pid,
        .first_ns = column[LINE_TIMES_first_ns][row],
        .last_ns = column[LINE_TIMES_last_ns][row],
        .time_s = (double)column[LINE_TIMES_time_ns][row] / 1e9};
}

/* Appends the cells of the lines that the list has, and marks the series that have any. */
static bool add_cells(struct line_samples *samples, const struct profile *profile,
                      struct map *has_cells)
{
    struct rows rows = {0};
    struct rows threads = {0};
    bool well = read_rows(profile->trace, samples->rank, &rows, &threads);
    struct map known = {0};
    FOR_EACH (sample, samples->list)
        well = well && map_put(&known, series_of(sample), true);
    for (size_t i = 0; i < rows.count && well; i++) {
        struct line_sample cell = cell_at(profile, samples->rank, &rows, &threads, i);
        if (map_get(&known, series_of(&cell)))
            well = map_put(has_cells, series_of(&cell), true) && ARRAY_PUSH(samples->list, cell);
    }
    map_free(&known);
    rows_free(&rows);
    rows_free(&threads);
    return well || trace_out_of_memory(profile->trace);
}

bool line_times_read(struct line_samples *samples, const struct profile *profile,
                     const struct own_code *own, int64_t rank)
{
    if (!line_samples_read(samples, profile, own, rank, false))
        return false;
    size_t coarse_count = samples->list.count;
    struct map has_cells = {0};
    /* A cell does not know whether it lay within a region. */
    bool well = profile->region || !trace_rank_rows(profile->trace, TABLE_LINE_TIMES, rank) ||
                add_cells(samples, profile, &has_cells);
    size_t kept = 0;
    for (size_t i = 0; i < samples->list.count; i++) {
        const struct line_sample *sample = &samples->list.items[i];
        bool is_replaced = i < coarse_count && map_get(&has_cells, series_of(sample));
        if (sample->state != SAMPLE_IN_CALLEE && !is_replaced)
            samples->list.items[kept++] = *sample;
    }
    samples->list.count = kept;
    map_free(&has_cells);
    return well;
}
