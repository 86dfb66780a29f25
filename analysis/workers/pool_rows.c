#include "analysis/workers/pool_rows.h"

#include "analysis/timeline/sorted_keys.h"

#include <sys/param.h>

/* A file may hold anything, and sums of such values must not overflow. */
#define LARGEST_AMOUNT (INT64_C(1) << 44)
#define LATEST_NS (INT64_C(1) << 60)
enum { MOST_WORKERS = 1 << 20 };

struct reading {
    struct pools *pools;
    const struct profile *profile;
    const struct rank_profile *rank;
    bool only_spanning; /* the rank is not in the sample */
                        /*
                         * This maps a pool to its position + 1. The key is its id, and its rank too unless the pool
                         * spans ranks.
                         */
    struct map position;
    struct rows rows;
};

static int64_t number_at(const struct reading *reading, int column, size_t row)
{
    return reading->rows.numbers[column][row];
}

static int64_t amount_at(const struct reading *reading, int column, size_t row)
{
    return MIN(MAX(number_at(reading, column, row), 0), LARGEST_AMOUNT);
}

static int64_t time_at(const struct reading *reading, int column, size_t row)
{
    return MIN(MAX(number_at(reading, column, row), -LATEST_NS), LATEST_NS);
}

static const struct function_profile *function_at(const struct reading *reading, int column,
                                                  size_t row)
{
    int64_t id = number_at(reading, column, row);
    bool exists = id >= 0 && id < reading->profile->trace->rows[TABLE_FUNCTIONS];
    if (!exists)
        return NULL;
    return &reading->profile->functions[id];
}

static uint64_t local_key(const struct reading *reading, int64_t id)
{
    return hash_add((uint64_t)id, (uint64_t)reading->rank->rank);
}

/* Returns the pool's position in the list + 1, or 0 if it is not listed yet. */
static uint64_t position_of(const struct reading *reading, int64_t id)
{
    uint64_t position = map_get(&reading->position, local_key(reading, id));
    if (!position)
        position = map_get(&reading->position, (uint64_t)id);
    return position;
}

static struct pool *pool_of(const struct reading *reading, int64_t id)
{
    uint64_t position = position_of(reading, id);
    if (!position)
        return NULL;
    return &reading->pools->list.items[position - 1];
}

static bool add_member(struct reading *reading, size_t row)
{
    struct pools *pools = reading->pools;
    int64_t id = number_at(reading, POOLS_pool, row);
    uint32_t flags = (uint32_t)number_at(reading, POOLS_flags, row);
    bool spans = flags & POOL_SPANS_RANKS;
    pools->lacks_some |= (flags & POOL_NOT_RECORDED) != 0;
    if ((flags & POOL_NOT_RECORDED) || (reading->only_spanning && !spans))
        return true;
    if (!position_of(reading, id)) {
        struct pool pool = {
            .flags = flags, .rank = reading->rank->rank, .weight = reading->rank->weight};
        TEXT_SET(pool.library, "%s", rows_text(&reading->rows, POOLS_library, row));
        uint64_t key;
        if (spans)
            key = (uint64_t)id;
        else
            key = local_key(reading, id);
        if (!ARRAY_PUSH(pools->list, pool) || !map_put(&reading->position, key, pools->list.count))
            return false;
    }
    struct pool_member member = {.rank = reading->rank->rank,
                                 .pid = number_at(reading, POOLS_pid, row),
                                 .thread = number_at(reading, POOLS_thread, row),
                                 .workers =
                                     MIN(amount_at(reading, POOLS_workers, row), MOST_WORKERS),
                                 .born_ns = time_at(reading, POOLS_born_ns, row),
                                 .ready_ns = time_at(reading, POOLS_ready_ns, row)};
    struct pool *pool = pool_of(reading, id);
    return ARRAY_PUSH(pool->members, member);
}

static bool add_submission(struct reading *reading, size_t row)
{
    struct pool *pool = pool_of(reading, number_at(reading, SUBMISSIONS_pool, row));
    if (!pool)
        return true;
    struct submission submission = {
        .site = function_at(reading, SUBMISSIONS_site, row),
        .key = number_at(reading, SUBMISSIONS_key, row),
        .count = MAX(amount_at(reading, SUBMISSIONS_count, row), 1),
        .workers = MIN(amount_at(reading, SUBMISSIONS_workers, row), MOST_WORKERS),
        .bytes = amount_at(reading, SUBMISSIONS_bytes, row),
        .first_ns = time_at(reading, SUBMISSIONS_first_ns, row),
        .last_ns = time_at(reading, SUBMISSIONS_last_ns, row)};
    if (!pool->submissions.count)
        pool->rank = reading->rank->rank;
    return ARRAY_PUSH(pool->submissions, submission);
}

static bool add_task(struct reading *reading, size_t row)
{
    struct pool *pool = pool_of(reading, number_at(reading, TASKS_pool, row));
    if (!pool)
        return true;
    struct task task = {.function = function_at(reading, TASKS_function, row),
                        .rank = reading->rank->rank,
                        .pid = number_at(reading, TASKS_pid, row),
                        .thread = number_at(reading, TASKS_thread, row),
                        .count = MAX(amount_at(reading, TASKS_count, row), 1),
                        .start_ns = time_at(reading, TASKS_start_ns, row),
                        .end_ns = time_at(reading, TASKS_end_ns, row),
                        .busy_s = (double)MAX(number_at(reading, TASKS_busy_ns, row), 0) / 1e9,
                        .processor_s =
                            (double)MAX(number_at(reading, TASKS_processor_ns, row), 0) / 1e9,
                        .bytes = amount_at(reading, TASKS_bytes, row),
                        .result_bytes = amount_at(reading, TASKS_result_bytes, row),
                        .key = number_at(reading, TASKS_key, row),
                        .input_key = number_at(reading, TASKS_input_key, row),
                        .inputs = number_at(reading, TASKS_inputs, row),
                        .is_unfinished = number_at(reading, TASKS_unfinished, row)};
    task.end_ns = MAX(task.end_ns, task.start_ns);
    return ARRAY_PUSH(pool->tasks, task);
}

static bool read_table(struct reading *reading, enum table_id table,
                       bool (*add)(struct reading *, size_t row))
{
    struct trace *trace = reading->profile->trace;
    if (!trace_rank_rows(trace, table, reading->rank->rank))
        return true;
    if (!trace_read_rank(trace, table, reading->rank->rank, &reading->rows))
        return false;
    for (size_t row = 0; row < reading->rows.count; row++)
        if (!add(reading, row))
            return trace_out_of_memory(trace);
    return true;
}

static bool read_ranks(struct reading *reading, bool of_sample)
{
    reading->only_spanning = !of_sample;
    FOR_EACH (rank, reading->profile->ranks) {
        reading->rank = rank;
        if ((rank->weight > 0) == of_sample &&
            !(read_table(reading, TABLE_POOLS, add_member) &&
              read_table(reading, TABLE_SUBMISSIONS, add_submission) &&
              read_table(reading, TABLE_TASKS, add_task)))
            return false;
    }
    return true;
}

static int by_start(const void *left, const void *right)
{
    const struct task *a = left;
    const struct task *b = right;
    return ORDER(a->start_ns, b->start_ns) ?: ORDER(a->key, b->key) ?: ORDER(a->pid, b->pid);
}

static int by_time(const void *left, const void *right)
{
    const struct submission *a = left;
    const struct submission *b = right;
    return ORDER(a->first_ns, b->first_ns) ?: ORDER(a->key, b->key);
}

static int by_key(const void *left, const void *right)
{
    const struct submission *a = left;
    const struct submission *b = right;
    return ORDER(a->key, b->key) ?: ORDER(a->first_ns, b->first_ns);
}

/* `later` tells how many of the row's submissions came before the task's. */
static void join(struct task *task, const struct submission *submission, double later)
{
    double share = MIN(later / (double)MAX(submission->count - 1, 1), 1);
    double length_ns = (double)(submission->last_ns - submission->first_ns);
    task->submitted_ns = MIN(submission->first_ns + (int64_t)(share * length_ns), task->start_ns);
    task->site = submission->site;
    task->is_fed = !submission->site;
    task->workers = submission->workers;
    task->is_joined = true;
}

/* Returns the last submission whose key is at most `key`, or NULL. */
static const struct submission *submission_of_key(const struct pool *pool, int64_t key)
{
    const struct submission *all = pool->submissions.items;
    size_t earlier = sorted_count_up_to(SORTED_KEYS(all, pool->submissions.count, key), key);
    if (!earlier)
        return NULL;
    return &all[earlier - 1];
}

/* Tasks without keys start in the order of their submissions, so both are numbered in that order.
 */
static void join_by_numbers(struct pool *pool)
{
    bool has_keys = pool->tasks.items[0].key >= 0;
    int64_t number = 0;
    SORT(pool->submissions, has_keys ? by_key : by_time);
    for (size_t i = 0; i < pool->submissions.count && !has_keys; i++) {
        pool->submissions.items[i].key = number;
        number += pool->submissions.items[i].count;
    }
    number = 0;
    FOR_EACH (task, pool->tasks) {
        int64_t key = has_keys ? task->key : number;
        const struct submission *submission = submission_of_key(pool, key);
        if (submission)
            join(task, submission, (double)key - (double)submission->key);
        number += task->count;
    }
}

/* A task within a graph has no submission of its own, and takes the latest before its start. */
static bool join_graphs(struct pool *pool)
{
    SORT(pool->submissions, by_time);
    struct map position_by_key = {0}; /* maps a key to its submission's position + 1 */
    size_t made = 0;
    bool well = true;
    FOR_EACH (task, pool->tasks) {
        for (; made < pool->submissions.count &&
               (!made || pool->submissions.items[made].first_ns <= task->start_ns);
             made++)
            well &=
                map_put(&position_by_key, (uint64_t)pool->submissions.items[made].key, made + 1);
        size_t position = map_get(&position_by_key, (uint64_t)task->key);
        if (!position)
            position = made;
        if (!position)
            continue;
        struct submission *submission = &pool->submissions.items[position - 1];
        join(task, submission, 0);
        task->bytes += submission->bytes;
        submission->bytes = 0;
    }
    map_free(&position_by_key);
    return well;
}

static bool join_tasks(struct pool *pool)
{
    SORT(pool->tasks, by_start);
    bool well = true;
    if (pool->flags & POOL_RUNS_GRAPHS)
        well = join_graphs(pool);
    else
        join_by_numbers(pool);
    FOR_EACH (task, pool->tasks)
        if (task->is_fed && task > pool->tasks.items)
            task->site = task[-1].site;
    return well;
}

static bool has_spanning_pool(const struct pools *pools)
{
    FOR_EACH (pool, pools->list)
        if (pool->flags & POOL_SPANS_RANKS)
            return true;
    return false;
}

bool pool_rows_read(struct pools *pools, const struct profile *profile)
{
    struct reading reading = {.pools = pools, .profile = profile};
    bool well =
        read_ranks(&reading, true) && (!has_spanning_pool(pools) || read_ranks(&reading, false));
    map_free(&reading.position);
    rows_free(&reading.rows);
    size_t kept = 0;
    FOR_EACH (pool, pools->list) {
        bool has_both_sides = pool->tasks.count && pool->submissions.count;
        if ((pool->flags & POOL_SPANS_RANKS) && !has_both_sides &&
            (int64_t)profile->ranks.count == profile->facts.ranks) {
            pools->lacks_workers |= pool->submissions.count > 0;
            pools->lacks_parent |= pool->tasks.count > 0;
        }
        if (!pool->tasks.count) {
            pool_rows_free(pool);
            continue;
        }
        well = well && (join_tasks(pool) || trace_out_of_memory(profile->trace));
        pools->list.items[kept++] = *pool;
    }
    pools->list.count = kept;
    return well;
}

void pool_rows_free(struct pool *pool)
{
    free(pool->tasks.items);
    free(pool->submissions.items);
    free(pool->members.items);
}
