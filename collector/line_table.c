/* Sums a rank's threads by line: the lines that were timed, and those that made MPI calls. */
#include "collector/rank_tables.h"
#include "common/map.h"

#include <stdlib.h>

struct line_total {
    int64_t function, line, source, hits, ticks;
};

struct line_totals {
    ARRAY(struct line_total) rows;
    struct map by_place; /* index + 1 */
};

static bool add(struct line_totals *totals, struct line_total more)
{
    uint64_t key =
        hash_add(hash_add((uint64_t)more.function, (uint64_t)more.line), (uint64_t)more.source);
    uint64_t place = map_get(&totals->by_place, key);
    if (!place)
        return ARRAY_PUSH(totals->rows, more) &&
               map_put(&totals->by_place, key, totals->rows.count);
    totals->rows.items[place - 1].hits += more.hits;
    totals->rows.items[place - 1].ticks += more.ticks;
    return true;
}

static bool add_process(struct line_totals *totals, const struct process *process)
{
    bool well = true;
    for (size_t i = 0; i < process->lines.count; i++) {
        const struct spool_lines *lines = process->lines.items[i];
        for (uint32_t row = 0; row < lines->count && well; row++)
            well = add(totals,
                       (struct line_total){process_function_id(process, lines->function),
                                           (int64_t)lines->first_line + row,
                                           process_function_id(process, lines->rows[row].source),
                                           lines->rows[row].hits, lines->rows[row].ticks});
    }
    for (size_t i = 0; i < process->nodes.count && well; i++) {
        const struct process_node *node = &process->nodes.items[i];
        if (node->site)
            well =
                add(totals, (struct line_total){process_function_id(process, node->data->function),
                                                process->functions.items[node->site].record->line,
                                                process_function_id(process, node->site),
                                                node->data->calls, node->data->inclusive_ticks});
    }
    return well;
}

void rank_rows_of_lines(const struct rank *rank, struct table *tables)
{
    struct line_totals totals = {0};
    for (size_t p = 0; p < rank->processes.count; p++)
        tables[TABLE_LINES].failed |= !add_process(&totals, &rank->processes.items[p]);
    for (const struct line_total *row = totals.rows.items;
         row < totals.rows.items + totals.rows.count; row++)
        TABLE_ADD(&tables[TABLE_LINES],
                  LINES, [LINES_function] = {row->function}, [LINES_line] = {row->line},
                  [LINES_source] = {row->source}, [LINES_hits] = {row->hits},
                  [LINES_time_ns] = {rank_duration_ns(rank, row->ticks)});
    free(totals.rows.items);
    map_free(&totals.by_place);
}
