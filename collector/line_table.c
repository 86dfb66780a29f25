/*
 * This file sums a rank's time by source line, for lines that were timed or sampled, or that made
 * MPI calls.
 */
#include "collector/rank_tables.h"

struct line_total {
    int64_t function;
    int64_t line;
    int64_t source;
    int64_t hits; /* unknown if sampled */
    int64_t ticks;
    int64_t samples;
    int64_t self_ticks;
};

struct line_totals {
    ARRAY(struct line_total) rows;
    struct map by_place; /* index + 1 */
};

static bool add(struct line_totals *totals, struct line_total more)
{
    uint64_t key =
        hash_add(hash_add((uint64_t)more.function << 1 | (more.hits < 0), (uint64_t)more.line),
                 (uint64_t)more.source);
    uint64_t place = map_get(&totals->by_place, key);
    if (!place)
        return ARRAY_PUSH(totals->rows, more) &&
               map_put(&totals->by_place, key, totals->rows.count);
    struct line_total *total = &totals->rows.items[place - 1];
    if (more.hits >= 0)
        total->hits += more.hits;
    total->ticks += more.ticks;
    total->samples += more.samples;
    total->self_ticks += more.self_ticks;
    return true;
}

static struct line_total sampled_line(const struct process *process, uint32_t function,
                                      uint32_t place)
{
    return (struct line_total){.function = process_function_id(process, function),
                               .line = place ? process->functions.items[place].record->line : 0,
                               .source = process_function_id(process, place),
                               .hits = TRACE_UNKNOWN};
}

/* A native function's own time is also listed under the Python line that led to it. */
static bool add_sample(struct line_totals *totals, const struct process *process,
                       const struct process_sample *sample)
{
    enum { DEEPEST = 4096 };
    const struct process_sample *all = process->samples.items;
    const struct process_sample *python = NULL;
    bool outermost = true;
    int depth = 0;
    for (const struct process_sample *above = &all[sample->parent];
         above->function && depth++ < DEEPEST; above = &all[above->parent]) {
        outermost &= above->data->function != sample->data->function;
        if (!python && process_kind(process, above->function) != FUNCTION_NATIVE)
            python = above;
    }
    struct line_total own = sampled_line(process, sample->function, sample->place);
    if (outermost) {
        own.ticks = sample->ticks;
        own.samples = sample->samples;
    }
    own.self_ticks = sample->data->ticks;
    if (!add(totals, own))
        return false;
    if (!own.self_ticks || !python || !python->place ||
        process_kind(process, sample->function) != FUNCTION_NATIVE)
        return true;
    struct line_total spot = sampled_line(process, sample->function, python->place);
    spot.ticks = spot.self_ticks = own.self_ticks;
    spot.samples = sample->data->samples;
    return add(totals, spot);
}

static bool add_process(struct line_totals *totals, const struct process *process)
{
    bool well = true;
    for (size_t i = 0; i < process->lines.count; i++) {
        const struct spool_lines *lines = process->lines.items[i];
        for (uint32_t row = 0; row < lines->count && well; row++)
            well = add(totals, (struct line_total){
                                   .function = process_function_id(process, lines->function),
                                   .line = (int64_t)lines->first_line + row,
                                   .source = process_function_id(process, lines->rows[row].source),
                                   .hits = lines->rows[row].hits,
                                   .ticks = lines->rows[row].ticks});
    }
    for (size_t i = 0; i < process->nodes.count && well; i++) {
        const struct process_node *node = &process->nodes.items[i];
        if (node->site && !(node->data->flags & NODE_SAMPLED) &&
            process_kind(process, node->data->function) != FUNCTION_IO)
            well = add(totals, (struct line_total){
                                   .function = process_function_id(process, node->data->function),
                                   .line = process->functions.items[node->site].record->line,
                                   .source = process_function_id(process, node->site),
                                   .hits = node->data->calls,
                                   .ticks = node->data->inclusive_ticks});
    }
    for (size_t i = 0; i < process->samples.count && well; i++)
        if (process->samples.items[i].function)
            well = add_sample(totals, process, &process->samples.items[i]);
    return well;
}

static bool add_line_samples(const struct rank *rank, const struct process *process,
                             int64_t first_thread, int64_t first_node, struct table *table)
{
    struct map threads = {0}; /* row + 1, by root */
    bool well = true;
    for (size_t i = 0; i < process->tracks.count && well; i++)
        if (process->tracks.items[i].data.root)
            well = map_put(&threads, process->tracks.items[i].data.root,
                           (uint64_t)first_thread + i + 1);
    for (size_t i = 0; i < process->line_samples.count; i++) {
        const struct spool_line_sample *row = process->line_samples.items[i];
        double probe_ticks = 0;
        if (row->probe_speeds > 0)
            probe_ticks = row->probes / row->probe_speeds;
        int64_t probe_ns = 0;
        if (probe_ticks > 0 && probe_ticks < 1e9)
            probe_ns = rank_duration_ns(rank, (int64_t)probe_ticks);
        TABLE_ADD(
            table,
            LINE_SAMPLES, [LINE_SAMPLES_thread] = {(int64_t)map_get(&threads, row->track) - 1},
            [LINE_SAMPLES_node] = {process_node_row(process, first_node, row->node)},
            [LINE_SAMPLES_function] = {process_function_id(process,
                                                           row->place & SPOOL_FUNCTION_MASK)},
            [LINE_SAMPLES_site] = {process_function_id(process, row->place >> SPOOL_FUNCTION_BITS)},
            [LINE_SAMPLES_native] = {process_function_id(process, row->native)},
            [LINE_SAMPLES_state] = {row->state & ~(SPOOL_SAMPLE_IN_FAULT | SPOOL_SAMPLE_HOLDS_GIL)},
            [LINE_SAMPLES_holds_gil] = {(row->state & SPOOL_SAMPLE_HOLDS_GIL) != 0},
            [LINE_SAMPLES_in_fault] = {(row->state & SPOOL_SAMPLE_IN_FAULT) != 0},
            [LINE_SAMPLES_samples] = {row->samples},
            [LINE_SAMPLES_time_ns] = {rank_duration_ns(rank, row->ticks)},
            [LINE_SAMPLES_first_ns] = {rank_time_ns(rank, row->first_ticks)},
            [LINE_SAMPLES_last_ns] = {rank_time_ns(rank, row->last_ticks ?: row->first_ticks)},
            [LINE_SAMPLES_probe_ns] = {probe_ns});
    }
    map_free(&threads);
    return well;
}

void rank_rows_of_lines(const struct rank *rank, struct table *tables)
{
    int64_t first_thread = 0;
    int64_t first_node = 0;
    FOR_EACH (process, rank->processes) {
        struct table *table = &tables[TABLE_LINE_SAMPLES];
        table->failed |= !add_line_samples(rank, process, first_thread, first_node, table);
        first_thread += (int64_t)process->tracks.count;
        first_node += (int64_t)process->nodes.count;
    }
    struct line_totals totals = {0};
    for (size_t p = 0; p < rank->processes.count; p++)
        tables[TABLE_LINES].failed |= !add_process(&totals, &rank->processes.items[p]);
    FOR_EACH (row, totals.rows)
        TABLE_ADD(&tables[TABLE_LINES],
                  LINES, [LINES_function] = {row->function}, [LINES_line] = {row->line},
                  [LINES_source] = {row->source}, [LINES_hits] = {row->hits},
                  [LINES_time_ns] = {rank_duration_ns(rank, row->ticks)},
                  [LINES_samples] = {row->samples},
                  [LINES_self_ns] = {rank_duration_ns(rank, row->self_ticks)});
    free(totals.rows.items);
    map_free(&totals.by_place);
}
