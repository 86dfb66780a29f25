#include "collector/pool_tables.h"

struct pool_writing {
    const struct rank *rank;
    const struct process *process;
    struct map threads; /* by the offset of a track's root: its row, plus one */
    struct table *tables;
};

static void add_task(const struct pool_writing *writing, const struct spool_task *task)
{
    const struct rank *rank = writing->rank;
    TABLE_ADD(&writing->tables[TABLE_TASKS], TASKS, [TASKS_pool] = {(int64_t)task->pool},
              [TASKS_key] = {task->key}, [TASKS_count] = {task->count},
              [TASKS_function] = {process_function_id(writing->process, task->function)},
              [TASKS_thread] = {(int64_t)map_get(&writing->threads, task->track) - 1},
              [TASKS_pid] = {task->pid}, [TASKS_start_ns] = {rank_time_ns(rank, task->start_ticks)},
              [TASKS_end_ns] = {rank_time_ns(rank, task->end_ticks)},
              [TASKS_busy_ns] = {rank_duration_ns(rank, task->busy_ticks)},
              [TASKS_processor_ns] = {task->processor_ns}, [TASKS_bytes] = {task->bytes},
              [TASKS_result_bytes] = {task->result_bytes}, [TASKS_inputs] = {task->inputs},
              [TASKS_input_key] = {task->input_key}, [TASKS_unfinished] = {task->is_unfinished});
}

static void add_member(const struct pool_writing *writing, const struct spool_pool *pool)
{
    const struct rank *rank = writing->rank;
    char library[TRACE_MAX_TEXT_BYTES];
    TEXT_SET(library, "%s", pool->library);
    TABLE_ADD(
        &writing->tables[TABLE_POOLS],
        POOLS, [POOLS_pool] = {(int64_t)pool->id}, [POOLS_library] = {.text = library},
        [POOLS_flags] = {pool->flags}, [POOLS_workers] = {pool->workers}, [POOLS_pid] = {pool->pid},
        [POOLS_thread] = {(int64_t)map_get(&writing->threads, pool->track) - 1},
        [POOLS_born_ns] = {rank_time_ns(rank, pool->born_ticks)},
        [POOLS_ready_ns] = {rank_time_ns(rank, pool->ready_ticks)});
}

static void add_submission(const struct pool_writing *writing, const struct spool_submission *row)
{
    const struct rank *rank = writing->rank;
    TABLE_ADD(&writing->tables[TABLE_SUBMISSIONS],
              SUBMISSIONS, [SUBMISSIONS_pool] = {(int64_t)row->pool},
              [SUBMISSIONS_key] = {row->key}, [SUBMISSIONS_count] = {row->count},
              [SUBMISSIONS_site] = {process_function_id(writing->process, row->site)},
              [SUBMISSIONS_workers] = {row->workers}, [SUBMISSIONS_bytes] = {row->bytes},
              [SUBMISSIONS_first_ns] = {rank_time_ns(rank, row->first_ticks)},
              [SUBMISSIONS_last_ns] = {rank_time_ns(rank, row->last_ticks)});
}

static void add_process(struct pool_writing *writing, int64_t first_thread)
{
    const struct process *process = writing->process;
    for (size_t i = 0; i < process->tracks.count; i++)
        if (!map_put(&writing->threads, process->tracks.items[i].data.root,
                     (uint64_t)first_thread + i + 1))
            writing->tables[TABLE_TASKS].failed = true;
    FOR_EACH (pool, process->pools)
        add_member(writing, *pool);
    FOR_EACH (submission, process->submissions)
        add_submission(writing, *submission);
    FOR_EACH (task, process->tasks)
        add_task(writing, *task);
    struct spool_task running;
    FOR_EACH (pool, process->pools)
        if (spool_task_running(&running, *pool, process->end_ticks))
            add_task(writing, &running);
    map_free(&writing->threads);
}

void rank_rows_of_pools(const struct rank *rank, struct table *tables)
{
    int64_t first_thread = 0;
    bool lacks_tasks = false;
    FOR_EACH (process, rank->processes) {
        struct pool_writing writing = {.rank = rank, .process = process, .tables = tables};
        if (process->pools.count || process->tasks.count)
            add_process(&writing, first_thread);
        first_thread += (int64_t)process->tracks.count;
        lacks_tasks |= process->header->lacks_tasks != 0;
    }
    if (lacks_tasks)
        TABLE_ADD(&tables[TABLE_POOLS],
                  POOLS, [POOLS_flags] = {POOL_NOT_RECORDED}, [POOLS_thread] = {-1});
}
