/* A rank's use of files and of memory. */
#include "collector/rank_tables.h"

_Static_assert(FILES_reads + FILE_SUMS == FILES_COLUMN_COUNT &&
                   FILES_reads + FILE_DATA_TIME == FILES_data_ns,
               "the columns must be in the order of enum file_sum");

static void add_file(const struct rank *rank, const struct process *process, int64_t first_node,
                     const struct spool_file_use *use, struct table *table)
{
    union cell cells[FILES_COLUMN_COUNT] = {
        [FILES_path] = {.text = process_text(process, use->name)},
        [FILES_node] = {process_node_row(process, first_node, use->node)},
        [FILES_site] = {process_function_id(process, use->site)},
        [FILES_within_mpi] = {use->within_mpi},
        [FILES_size_bytes] = {use->size_bytes > 0 ? use->size_bytes : TRACE_UNKNOWN}};
    for (int sum = 0; sum < FILE_SUMS; sum++)
        cells[FILES_reads + sum].number =
            sum < FILE_DATA_TIME ? use->sums[sum] : rank_duration_ns(rank, use->sums[sum]);
    table_add(table, cells, FILES_COLUMN_COUNT, 1 << FILES_path);
}

static int64_t at_peak(const struct process *process, const struct spool_memory_line *line,
                       enum memory_measure measure)
{
    const struct spool_holding *held = &line->held[measure];
    return held->peak == process->header->memory_peaks[measure] ? held->at_peak_bytes : held->bytes;
}

static void add_memory_line(const struct rank *rank, const struct process *process,
                            int64_t first_node, const struct spool_memory_line *line,
                            struct table *table)
{
    bool is_sampled = process->header->samples_memory;
    int64_t grown_bytes = at_peak(process, line, MEMORY_RESIDENT),
            at_peak_bytes = is_sampled ? at_peak(process, line, MEMORY_ALLOCATED) : TRACE_UNKNOWN,
            at_end_bytes = is_sampled ? line->held[MEMORY_ALLOCATED].bytes : TRACE_UNKNOWN;
    if (grown_bytes > 0 || at_peak_bytes > 0 || at_end_bytes > 0)
        TABLE_ADD(
            table,
            MEMORY_LINES, [MEMORY_LINES_node] = {process_node_row(process, first_node, line->node)},
            [MEMORY_LINES_site] = {process_function_id(process, line->site)},
            [MEMORY_LINES_grown_bytes] = {grown_bytes},
            [MEMORY_LINES_at_peak_bytes] = {at_peak_bytes},
            [MEMORY_LINES_at_end_bytes] = {at_end_bytes}, [MEMORY_LINES_growths] = {line->growths},
            [MEMORY_LINES_first_ns] = {line->growths ? rank_time_ns(rank, line->first_ticks) : 0},
            [MEMORY_LINES_last_ns] = {line->growths ? rank_time_ns(rank, line->last_ticks) : 0});
}

void rank_rows_of_resources(const struct rank *rank, struct table *tables)
{
    int64_t first_node = 0;
    FOR_EACH (process, rank->processes) {
        const struct spool_memory_point *points =
            process_at(process, process->header->memory_curve, SPOOL_MEMORY_POINTS, sizeof *points);
        for (int i = 0; points && process == rank->processes.items && i < SPOOL_MEMORY_POINTS &&
                        points[i].ticks;
             i++)
            TABLE_ADD(&tables[TABLE_MEMORY],
                      MEMORY, [MEMORY_at_ns] = {rank_time_ns(rank, points[i].ticks)},
                      [MEMORY_resident_bytes] = {points[i].bytes});
        FOR_EACH (use, process->file_uses)
            add_file(rank, process, first_node, *use, &tables[TABLE_FILES]);
        FOR_EACH (line, process->memory_lines)
            add_memory_line(rank, process, first_node, *line, &tables[TABLE_MEMORY_LINES]);
        first_node += (int64_t)process->nodes.count;
    }
}
