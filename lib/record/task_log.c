#include "lib/record/task_log.h"

#include "common/map.h"
#include "common/spin_lock.h"
#include "common/text.h"
#include "lib/process/clock.h"
#include "lib/process/guard.h"
#include "lib/spool/spool.h"

#include <sys/param.h>

enum {
    EXACT_ROWS = 4096,   /* of tasks in a process, and as many of submissions */
    MOST_ROWS = 1 << 17, /* beyond these, no further pool is noted */
    STRETCHES = 256,     /* a row that is not exact covers at most one in so many of the age */
    PROCESSOR_INTERVAL_NS = 1000000, /* reading the processor time takes a system call */
};

struct open_pool {
    const struct spool_pool *row;
    struct spool_submission *latest;
    int64_t first_ticks;
    int64_t submitted;
};

static atomic_flag lock = ATOMIC_FLAG_INIT;
static struct map pools; /* by handle */
static _Atomic int64_t all_rows;
static _Atomic int64_t task_rows;
static int64_t submission_rows;

static void *add_row(enum spool_chunk_type type, const void *row, size_t size_bytes)
{
    GUARD_SCOPE();
    void *copy = spool_allocate(size_bytes, 0);
    if (!copy) {
        spool->lacks_tasks = true;
        return NULL;
    }
    memcpy(copy, row, size_bytes);
    spool_publish(copy, type);
    all_rows++;
    return copy;
}

static struct spool_pool *add_member(struct spool_pool *pool)
{
    if (all_rows >= MOST_ROWS) {
        spool->lacks_tasks = true;
        return NULL;
    }
    pool->pid = spool->pid;
    pool->born_ticks = spool->first.ticks;
    pool->ready_ticks = clock_ticks();
    return add_row(CHUNK_POOL, pool, sizeof *pool);
}

static struct open_pool *pool_of(uint64_t handle)
{
    return (struct open_pool *)(uintptr_t)map_get(&pools, handle);
}

void task_log_open(uint64_t handle, struct spool_pool pool)
{
    GUARD_SCOPE();
    if (!pool.id)
        pool.id = hash_add(hash_add((uint64_t)spool->pid, handle), (uint64_t)clock_ticks());
    const struct spool_pool *row = add_member(&pool);
    spin_lock(&lock);
    struct open_pool *open;
    if (row)
        open = map_find_or_make(&pools, handle, sizeof *open);
    else
        open = pool_of(handle);
    if (open)
        *open = (struct open_pool){.row = row};
    spin_unlock(&lock);
}

uint64_t task_log_find(uint64_t handle)
{
    spin_lock(&lock);
    const struct open_pool *open = pool_of(handle);
    uint64_t id = 0;
    if (open && open->row)
        id = open->row->id;
    spin_unlock(&lock);
    return id;
}

static bool is_within_stretch(int64_t first_ticks, int64_t from_ticks, int64_t to_ticks)
{
    return (to_ticks - from_ticks) * STRETCHES < to_ticks - first_ticks;
}

static void add_submission(struct open_pool *open, struct spool_submission *submission)
{
    struct spool_submission *latest = open->latest;
    int64_t ticks = submission->first_ticks;
    if (!latest)
        open->first_ticks = ticks;
    if (latest && submission_rows >= EXACT_ROWS &&
        is_within_stretch(open->first_ticks, latest->first_ticks, ticks)) {
        latest->count++;
        latest->last_ticks = ticks;
        latest->bytes += submission->bytes;
        return;
    }
    submission->pool = open->row->id;
    submission_rows++;
    open->latest = add_row(CHUNK_SUBMISSION, submission, sizeof *submission);
}

void task_log_submit(uint64_t handle, struct spool_submission submission, bool has_key)
{
    submission.count = 1;
    spin_lock(&lock);
    struct open_pool *open = pool_of(handle);
    if (open && open->row) {
        submission.first_ticks = submission.last_ticks = clock_ticks();
        if (!has_key)
            submission.key = open->submitted;
        open->submitted++;
        add_submission(open, &submission);
    }
    spin_unlock(&lock);
}

void task_log_join(struct task_log_worker *worker, const struct track *track,
                   struct spool_pool pool)
{
    pool.track = track->shared->root;
    *worker = (struct task_log_worker){.member = add_member(&pool),
                                       .processor_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID),
                                       .processor_ticks = clock_ticks()};
}

void task_log_begin(struct task_log_worker *worker)
{
    struct spool_pool *member = worker->member;
    member->running_function = worker->running.function;
    member->running_key = worker->running.key;
    member->running_ticks = clock_ticks();
}

/* Returns the processor time since the latest reading, or 0 if that reading was too recent. */
static int64_t take_processor_ns(struct task_log_worker *worker, int64_t now_ticks)
{
    if (now_ticks - worker->processor_ticks < clock_ticks_in(PROCESSOR_INTERVAL_NS))
        return 0;
    int64_t earlier_ns = worker->processor_ns;
    worker->processor_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    worker->processor_ticks = now_ticks;
    return worker->processor_ns - earlier_ns;
}

void task_log_end(struct task_log_worker *worker)
{
    struct spool_pool *member = worker->member;
    /* The row of an earlier episode is blank, and so has no id. */
    if (!member || !member->running_ticks || !member->id)
        return;
    struct spool_task *task = &worker->running;
    task->end_ticks = clock_ticks();
    task->start_ticks = member->running_ticks;
    task->busy_ticks = task->end_ticks - task->start_ticks;
    task->processor_ns = take_processor_ns(worker, task->end_ticks);
    task->count = 1;
    member->running_ticks = 0;
    if (worker->latest && task_rows >= EXACT_ROWS &&
        is_within_stretch(member->ready_ticks, worker->latest->start_ticks, task->end_ticks)) {
        spool_task_add(worker->latest, task);
        return;
    }
    task->pool = member->id;
    task->track = member->track;
    task->pid = member->pid;
    task_rows++;
    worker->latest = add_row(CHUNK_TASK, task, sizeof *task);
}

/* Another thread may have been changing the map, so the child lets it lie. */
void task_log_leave_parent(void)
{
    spin_unlock(&lock);
    pools = (struct map){0};
    all_rows = 0;
    task_rows = 0;
    submission_rows = 0;
}
