/*
 * This file turns the spool's series over time into the tables line_times, machine_times and
 * call_times.
 */
#include "collector/rank_tables.h"

static void add_line_cell(const struct rank *rank, const struct process *process,
                          const struct spool_time_series *series, int64_t thread,
                          struct time_cell cell, struct table *table)
{
    TABLE_ADD(
        table, LINE_TIMES, [LINE_TIMES_thread] = {thread},
        [LINE_TIMES_function] = {process_function_id(process, series->place & SPOOL_FUNCTION_MASK)},
        [LINE_TIMES_site] = {process_function_id(process, series->place >> SPOOL_FUNCTION_BITS)},
        [LINE_TIMES_state] = {series->measure},
        [LINE_TIMES_first_ns] = {rank_time_ns(rank, cell.from_ticks)},
        [LINE_TIMES_last_ns] = {rank_time_ns(rank, cell.to_ticks)},
        [LINE_TIMES_time_ns] = {rank_duration_ns(rank, (int64_t)cell.amount)});
}

static void add_machine_cell(const struct rank *rank, const struct spool_time_series *series,
                             struct time_cell cell, struct table *table)
{
    int64_t amount = (int64_t)cell.amount;
    if (series->measure != MACHINE_PROBES)
        amount = rank_duration_ns(rank, amount);
    TABLE_ADD(table, MACHINE_TIMES, [MACHINE_TIMES_measure] = {series->measure},
              [MACHINE_TIMES_first_ns] = {rank_time_ns(rank, cell.from_ticks)},
              [MACHINE_TIMES_last_ns] = {rank_time_ns(rank, cell.to_ticks)},
              [MACHINE_TIMES_amount] = {amount});
}

/* Only a rank's own process has series of calls, and a timeline that was not thinned needs none. */
static void add_call_cell(const struct rank *rank, const struct process *process,
                          const struct spool_time_series *series, struct time_cell cell,
                          struct table *table)
{
    int32_t node = process_node_at(process, series->track);
    if (node < 0 || process != rank->processes.items || process->header->rare_ticks <= 0)
        return;
    TABLE_ADD(table, CALL_TIMES, [CALL_TIMES_node] = {node},
              [CALL_TIMES_first_ns] = {rank_time_ns(rank, cell.from_ticks)},
              [CALL_TIMES_last_ns] = {rank_time_ns(rank, cell.to_ticks)},
              [CALL_TIMES_millicalls] = {(int64_t)cell.amount});
}

static int64_t thread_of_root(const struct process *process, uint32_t root, int64_t first_thread)
{
    for (size_t i = 0; i < process->tracks.count && root; i++)
        if (process->tracks.items[i].data.root == root)
            return first_thread + (int64_t)i;
    return -1;
}

static void add_series(const struct rank *rank, const struct process *process,
                       const struct spool_time_series *series, int64_t first_thread,
                       struct table *tables)
{
    struct time_cell cells[TIME_CELLS_WHOLE + TIME_CELLS_RECENT];
    int count = time_cells_list(&series->cells, cells);
    int64_t thread = thread_of_root(process, series->track, first_thread);
    for (int i = 0; i < count; i++) {
        cells[i].from_ticks += process->header->first.ticks;
        cells[i].to_ticks += process->header->first.ticks;
        if (series->place)
            add_line_cell(rank, process, series, thread, cells[i], &tables[TABLE_LINE_TIMES]);
        else if (series->measure == SPOOL_SERIES_OF_CALLS)
            add_call_cell(rank, process, series, cells[i], &tables[TABLE_CALL_TIMES]);
        else
            add_machine_cell(rank, series, cells[i], &tables[TABLE_MACHINE_TIMES]);
    }
}

void rank_rows_of_times(const struct rank *rank, struct table *tables)
{
    int64_t first_thread = 0;
    FOR_EACH (process, rank->processes) {
        FOR_EACH (series, process->time_series)
            add_series(rank, process, *series, first_thread, tables);
        first_thread += (int64_t)process->tracks.count;
    }
}
