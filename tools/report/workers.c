#include "tools/report/workers.h"

#include <inttypes.h>
#include <math.h>

bool *report_find_workers(const struct report *report, int64_t rank, size_t count)
{
    bool *is_worker = calloc(count + 1, sizeof *is_worker);
    FOR_EACH (pool, report->summary.pools.list)
        FOR_EACH (task, pool->tasks)
            if (is_worker && pool->is_team && task->rank == rank && (size_t)task->thread < count)
                is_worker[task->thread] = true;
    return is_worker;
}

static bool runs_on(const struct task *task, const struct thread *thread)
{
    return task->rank == thread->rank && task->thread == thread->number;
}

static void print_task(struct report *report, const struct task *task)
{
    struct json *json = &report->json;
    json_open(json, NULL, '[');
    json_integer(json, NULL, task->start_ns);
    json_integer(json, NULL, task->end_ns - task->start_ns);
    json_integer(json, NULL, llround(task->busy_s * 1e9));
    json_integer(json, NULL, task->count);
    json_integer(json, NULL, task->function ? task->function->id : -1);
    json_integer(json, NULL, task->bytes);
    json_text(json, NULL, task->site ? wording_place(task->site).text : NULL);
    json_close(json, ']');
    if (task->function)
        report->mentioned[task->function->id] = true;
}

static void print_tasks(struct report *report, const struct pool *pool, const struct thread *thread,
                        int64_t resolution_ns)
{
    struct task block = {0};
    FOR_EACH (task, pool->tasks) {
        if (!runs_on(task, thread))
            continue;
        if (block.count && task->end_ns - block.start_ns < resolution_ns) {
            block.end_ns = task->end_ns;
            block.busy_s += task->busy_s;
            block.count += task->count;
            block.bytes += task->bytes;
            continue;
        }
        if (block.count)
            print_task(report, &block);
        block = *task;
    }
    if (block.count)
        print_task(report, &block);
}

static const struct task *first_task(const struct pool *pool, const struct thread *thread)
{
    FOR_EACH (task, pool->tasks)
        if (pool->is_team && runs_on(task, thread))
            return task;
    return NULL;
}

/* Returns when the thread began to wait for the pool's tasks. */
static int64_t ready_ns(const struct pool *pool, const struct thread *thread)
{
    FOR_EACH (member, pool->members)
        if (member->rank == thread->rank && member->thread == thread->number)
            return member->ready_ns;
    return pool->from_ns;
}

/* A row may serve several pools in turn, and is named for the busiest of them. */
void report_print_worker(struct report *report, const struct thread *thread, int64_t resolution_ns)
{
    const struct pools *pools = &report->summary.pools;
    struct json *json = &report->json;
    struct words name = {""};
    json_open(json, "pools", '[');
    FOR_EACH (pool, pools->list) {
        const struct task *first = first_task(pool, thread);
        if (!first)
            continue;
        if (!name.text[0] && pool == pools->list.items)
            TEXT_SET(name.text, "worker %" PRId64, first->worker);
        else if (!name.text[0])
            TEXT_SET(name.text, "worker %td.%" PRId64, pool - pools->list.items, first->worker);
        json_open(json, NULL, '{');
        json_text(json, "library", pool->library);
        json_integer(json, "start", ready_ns(pool, thread));
        json_integer(json, "end", pool->to_ns);
        json_open(json, "tasks", '[');
        print_tasks(report, pool, thread, resolution_ns);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
    json_text(json, "worker", name.text);
}
