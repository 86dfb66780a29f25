#include "collector/core_tables.h"

_Static_assert(CORES_omp_threads + THREAD_SETTINGS == CORES_COLUMN_COUNT,
               "the last columns must be in the order of enum thread_setting");

static void add_placement(const struct rank *rank, struct table *table)
{
    const struct spool_placement *placement = &rank->processes.items[0].header->placement;
    if (placement->first_cpus <= 0)
        return;
    int64_t ready_ns = 0;
    FOR_EACH (process, rank->processes)
        ready_ns += rank_duration_ns(rank, process->header->others_ready_ticks % SPOOL_LONGEST_SUM);
    union cell cells[CORES_COLUMN_COUNT] = {[CORES_first_cpus] = {placement->first_cpus},
                                            [CORES_parents_cpus] = {placement->parents_cpus},
                                            [CORES_allocated_cpus] = {placement->allocated_cpus},
                                            [CORES_cpus_per_core] = {placement->cpus_per_core},
                                            [CORES_binder] = {placement->binder},
                                            [CORES_others_ready_ns] = {ready_ns}};
    for (int setting = 0; setting < THREAD_SETTINGS; setting++)
        cells[CORES_omp_threads + setting].number = placement->settings[setting];
    table_add(table, cells, CORES_COLUMN_COUNT, 0);
}

/* In a fold, each track stands for children of its own. */
static int64_t pid_of(const struct process *process, uint32_t root)
{
    FOR_EACH (track, process->tracks)
        if (track->data.root == root && track->data.pid)
            return track->data.pid;
    return process->header->pid;
}

static void add_work(const struct rank *rank, const struct process *process,
                     const struct spool_thread_work *row, struct table *table)
{
    TABLE_ADD(
        table, THREAD_WORK, [THREAD_WORK_pid] = {pid_of(process, row->track)},
        [THREAD_WORK_member] = {row->member}, [THREAD_WORK_pool] = {row->pool},
        [THREAD_WORK_runtime] = {row->runtime},
        [THREAD_WORK_function] = {process_function_id(process, row->place & SPOOL_FUNCTION_MASK)},
        [THREAD_WORK_site] = {process_function_id(process, row->place >> SPOOL_FUNCTION_BITS)},
        [THREAD_WORK_samples] = {row->samples}, [THREAD_WORK_working_ns] = {row->working_ns},
        [THREAD_WORK_blas_ns] = {row->blas_ns}, [THREAD_WORK_spinning_ns] = {row->spinning_ns},
        [THREAD_WORK_asleep_ns] = {row->asleep_ns},
        [THREAD_WORK_still_waiting_ns] = {row->still_waiting_ns},
        [THREAD_WORK_first_ns] = {rank_time_ns(rank, row->first_ticks)},
        [THREAD_WORK_last_ns] = {rank_time_ns(rank, row->last_ticks)});
}

void rank_rows_of_cores(const struct rank *rank, struct table *tables)
{
    if (!rank->processes.count)
        return;
    add_placement(rank, &tables[TABLE_CORES]);
    FOR_EACH (process, rank->processes)
        FOR_EACH (row, process->thread_work)
            add_work(rank, process, *row, &tables[TABLE_THREAD_WORK]);
}
