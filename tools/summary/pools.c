/* This file prints the pools, and their tasks. */
#include "tools/summary/summary.h"

#include <math.h>

enum { POOLS_SHOWN = 2, MOST_POOLS_UNASKED = 100, MOST_TASKS_UNASKED = 1000 };

/*
 * Threads pickle nothing, so their results have no bytes. The results of a pool that spans ranks
 * are not measured.
 */
static int64_t known_result_bytes(const struct pool *pool, int64_t bytes)
{
    if (pool->flags & POOL_SPANS_RANKS)
        return TRACE_UNKNOWN;
    return bytes;
}

static void print_task(struct table *table, const struct pool *pool, const struct task *task)
{
    const struct cell cells[] = {
        {CELL_TEXT("name", wording_name_of(task->function))},
        PLACE_CELLS(task->site),
        {CELL_INTEGER("worker", task->worker)},
        {CELL_INTEGER("rank", task->rank)},
        {CELL_INTEGER("pid", task->pid)},
        {CELL_COUNT("count", task->count)},
        {CELL_SECONDS("submitted_s", task->is_joined ? (double)task->submitted_ns / 1e9 : NAN)},
        {CELL_SECONDS("start_s", (double)task->start_ns / 1e9)},
        {CELL_SECONDS("end_s", (double)task->end_ns / 1e9)},
        {CELL_SECONDS("busy_s", task->busy_s)},
        {CELL_BYTES("bytes", task->bytes)},
        {CELL_BYTES("result_bytes", known_result_bytes(pool, task->result_bytes))},
        {CELL_FLAG("unfinished", task->is_unfinished)},
    };
    TABLE_PRINT_ROW(table, cells);
}

static void print_pool(struct table *table, const struct pool *pool, bool with_tasks)
{
    struct words label = {""};
    if (pool->function)
        TEXT_ADD(label.text, "%s, ", wording_fit(pool->function->name, 22).text);
    TEXT_ADD(label.text, "%s", wording_fit(pool->library, 20).text);
    if (pool->site)
        TEXT_ADD(label.text, " at %s", wording_place(pool->site).text);
    double efficiency = NAN;
    if (pool->offered_s > 0)
        efficiency = fmin(pool->busy_s / pool->offered_s, 1);
    const struct cell cells[] = {
        {CELL_TEXT("library", pool->library)},
        {CELL_FLAG("threads", (pool->flags & POOL_OF_THREADS) != 0)},
        {CELL_INTEGER("rank", pool->rank)},
        {CELL_TEXT("name", wording_name_of(pool->function))},
        PLACE_CELLS(pool->site),
        {CELL_INTEGER("workers", pool->workers), .heading = "workers"},
        {CELL_COUNT("task_count", pool->task_count), .heading = "tasks"},
        {CELL_SECONDS("span_s", pool_span_s(pool)), .heading = "span"},
        {CELL_SECONDS("busy_s", pool->busy_s)},
        {CELL_SHARE("efficiency", efficiency), .heading = "busy"},
        {CELL_BYTES("bytes", pool->bytes), .heading = "sent"},
        {CELL_BYTES("result_bytes", known_result_bytes(pool, pool->result_bytes))},
        {CELL_WORDS(wording_fit(label.text, sheet_room(table->sheet, 52)).text), .heading = "pool"},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    if (table->sheet->json && with_tasks) {
        struct table tasks = table_begin(table->sheet, "tasks", NULL);
        FOR_EACH (task, pool->tasks)
            print_task(&tasks, pool, task);
        table_end(&tasks);
    } else {
        json_text(table->sheet->json, "tasks", NULL);
    }
    table_close_row(table);
}

void summary_print_pools(struct sheet *sheet, const struct summary *summary)
{
    const struct pools *pools = &summary->pools;
    if (pools->lacks_workers)
        sheet_say(sheet, "The tasks' workers are not in this trace. Start them with the preload "
                         "too, and run mpyprof-merge.");
    if (pools->lacks_parent)
        sheet_say(sheet, "The tasks' parent is not in this trace. For findings, join the traces "
                         "with mpyprof-merge.");
    if (!pools->list.count)
        return;
    bool shows_all = summary->by_task;
    size_t most = MOST_POOLS_UNASKED;
    if (sheet_has_words(sheet))
        most = summary_limit(summary, POOLS_SHOWN);
    if (sheet_has_words(sheet) && summary->squeeze >= SUMMARY_TIGHT_SQUEEZE)
        most = 1;
    struct table table = table_begin(sheet, "pools", NULL);
    size_t listed = 0;
    FOR_EACH (pool, pools->list) {
        if (!shows_all && (table.rows == most || (sheet_has_words(sheet) && !pool->is_team)))
            break;
        listed += pool->tasks.count;
        print_pool(&table, pool, shows_all || listed <= MOST_TASKS_UNASKED);
    }
    table_end(&table);
    json_count(sheet->json, "pool_count",
               pools->lacks_some ? TRACE_UNKNOWN : (int64_t)pools->list.count);
    if (pools->lacks_some)
        sheet_say(sheet, "There were too many pools to record, so the later ones are missing.");
}
