#include "analysis/workers/pools.h"

#include "analysis/workers/pool_rows.h"
#include "analysis/workers/task_replay.h"

#include <math.h>
#include <sys/param.h>

/* Threads that do less than this share of one worker's time only help in the background. */
#define LEAST_THREADS_BUSY 0.25
/* The parent's samples are worth a look if the tasks' delays take this share of a pool's span. */
#define LEAST_DELAY_SHARE 0.02

/* Numbers the workers by their first tasks. Returns how many ran one, or 0 when out of memory. */
static int64_t number_workers(struct pool *pool)
{
    struct map numbers = {0}; /* maps a worker to its number + 1 */
    bool well = true;
    FOR_EACH (task, pool->tasks) {
        uint64_t key =
            hash_add(hash_add((uint64_t)task->rank, (uint64_t)task->pid), (uint64_t)task->thread);
        if (!map_get(&numbers, key))
            well &= map_put(&numbers, key, numbers.count + 1);
        task->worker = (int64_t)map_get(&numbers, key) - 1;
    }
    int64_t count = well ? (int64_t)numbers.count : 0;
    map_free(&numbers);
    return count;
}

/*
 * Counts the workers of a pool whose submissions do not tell its size. A rank may have served it
 * several times.
 */
static int64_t count_offered_workers(const struct pool *pool)
{
    int64_t declared = 0;
    int64_t serving = 0;
    const struct pool_member *latest = NULL;
    FOR_EACH (member, pool->members) {
        declared += member->workers;
        if (member->thread < 0)
            continue;
        serving += !latest || latest->rank != member->rank || latest->pid != member->pid ||
                   latest->thread != member->thread;
        latest = member;
    }
    if (declared)
        return declared;
    return serving;
}

/*
 * A pool is not blamed for workers that it has no tasks for. Threads are started only when they are
 * needed, so a pool of them that does run tasks side by side has as many as it started.
 */
static void settle_size(struct pool *pool, int64_t started)
{
    int64_t offered = MAX(count_offered_workers(pool), 1);
    int64_t most = pool->task_count;
    if ((pool->flags & POOL_OF_THREADS) && started > 1 && pool->task_count >= 2 * pool->round_count)
        most = started;
    int64_t size = 0;
    FOR_EACH (task, pool->tasks) {
        if (task->workers)
            size = task->workers;
        else if (!size)
            size = offered;
        task->workers = MIN(size, most);
        pool->workers = MAX(pool->workers, task->workers);
    }
}

static void sum_tasks(struct pool *pool)
{
    pool->from_ns = pool->tasks.items[0].start_ns;
    pool->to_ns = pool->from_ns;
    FOR_EACH (task, pool->tasks) {
        pool->task_count += task->count;
        pool->busy_s += task->busy_s;
        pool->bytes += task->bytes;
        pool->result_bytes += task->result_bytes;
        pool->to_ns = MAX(pool->to_ns, task->end_ns);
    }
}

static void sum_offered_time(struct pool *pool)
{
    int64_t until_ns = pool->from_ns;
    FOR_EACH (task, pool->tasks) {
        pool->offered_s += (double)task->workers * (double)MAX(task->end_ns - until_ns, 0) / 1e9;
        until_ns = MAX(until_ns, task->end_ns);
    }
}

/* Finds the line and the function of the kind of task that takes longest in all. */
static bool find_main_tasks(struct pool *pool)
{
    struct map sums = {0};
    double longest_s = -1;
    bool well = true;
    FOR_EACH (task, pool->tasks) {
        uint64_t key = hash_add((uintptr_t)task->site, (uintptr_t)task->function);
        double *sum_s = map_find_or_make(&sums, key, sizeof *sum_s);
        well &= sum_s != NULL;
        if (sum_s)
            *sum_s += task->busy_s;
        if (!sum_s || *sum_s <= longest_s)
            continue;
        longest_s = *sum_s;
        pool->site = task->site;
        pool->function = task->function;
    }
    map_free_with_blocks(&sums);
    return well;
}

static bool threads_are_team(const struct pool *pool)
{
    double taken_s = pool->busy_s;
    FOR_EACH (task, pool->tasks)
        taken_s += task->cost_s;
    return pool->site && taken_s >= LEAST_THREADS_BUSY * pool_span_s(pool);
}

static bool measure(struct pool *pool, const struct profile *profile)
{
    int64_t started = number_workers(pool);
    sum_tasks(pool);
    if (!started || !find_main_tasks(pool) || !task_replay_prepare(pool))
        return trace_out_of_memory(profile->trace);
    settle_size(pool, started);
    sum_offered_time(pool);
    if (!(pool->flags & POOL_SPANS_RANKS))
        pool->cores = MAX(profile->rank_rows.numbers[RANKS_cpu_count][pool->rank], 0);
    pool->is_team = !(pool->flags & POOL_OF_THREADS) || threads_are_team(pool);
    return true;
}

/*
 * Returns the share of a row of samples that lies between the pool's first submission and its end.
 */
static double share_during(const struct line_sample *sample, const struct pool *pool)
{
    const struct task *first = pool->tasks.items;
    int64_t began_ns;
    if (first->is_joined)
        began_ns = first->submitted_ns;
    else
        began_ns = pool->from_ns;
    int64_t from_ns = MAX(sample->first_ns, began_ns);
    int64_t to_ns = MIN(sample->last_ns, pool->to_ns);
    if (to_ns < from_ns)
        return 0;
    if (sample->last_ns <= sample->first_ns)
        return 1;
    return ((double)to_ns - (double)from_ns) / ((double)sample->last_ns - (double)sample->first_ns);
}

static const struct sampled_node *node_of(const struct line_samples *samples,
                                          const struct line_sample *sample)
{
    if (sample->node < 0)
        return NULL;
    return &samples->nodes.items[sample->node];
}

/* A sleep is the program's own work, unless a library sleeps between its looks for results. */
static bool is_waiting(const struct line_samples *samples, const struct line_sample *sample,
                       const struct pool *pool)
{
    const struct sampled_node *node = node_of(samples, sample);
    if (node && (node->function->traits & TRAIT_INTERCEPTED))
        return false;
    if (sample->state != SAMPLE_ASLEEP)
        return sample->state == SAMPLE_BLOCKED;
    return user_line_is_same(sample->site, pool->site) ||
           (node && node->owner != sample->node && node->function->kind == FUNCTION_PYTHON);
}

double pools_parent_at_work(const struct line_samples *samples, const struct line_sample *sample,
                            const void *context)
{
    if (!sample->on_main_thread || !line_sample_is_useful(sample) ||
        is_waiting(samples, sample, context))
        return 0;
    return share_during(sample, context);
}

static void find_parent_share(struct pool *pool, const struct line_samples *samples)
{
    double delay_s = 0;
    FOR_EACH (task, pool->tasks)
        delay_s += task->delay_s;
    if (delay_s <= LEAST_DELAY_SHARE * pool_span_s(pool))
        return;
    double work_s = 0;
    FOR_EACH (sample, samples->list)
        work_s += sample->time_s * pools_parent_at_work(samples, sample, pool);
    pool->parent_share = fmin(work_s / delay_s, 1);
}

static bool is_within_task(const struct line_samples *samples, const struct line_sample *sample,
                           const struct map *task_functions)
{
    if (sample->function && map_get(task_functions, (uint64_t)sample->function->id))
        return true;
    for (int64_t node = sample->node; node >= 0; node = samples->nodes.items[node].parent)
        if (map_get(task_functions, (uint64_t)samples->nodes.items[node].function->id))
            return true;
    return false;
}

static bool mark_waiting_lines(struct pools *pools, const struct pool *pool,
                               const struct line_samples *samples)
{
    bool well = true;
    FOR_EACH (sample, samples->list) {
        if (!sample->site || !sample->on_main_thread || !is_waiting(samples, sample, pool) ||
            !(share_during(sample, pool) > 0))
            continue;
        well &= map_put(&pools->waiting_lines, pools_line_key(sample->site), true);
        const struct sampled_node *node = node_of(samples, sample);
        if (node && node->owner != sample->node)
            well &= map_put(&pools->waiting_functions, (uint64_t)node->function->id, true);
    }
    return well;
}

/* Only if all of the pool's tasks come from one line is it known what a worker's time is for. */
static bool mark_forking_lines(struct pools *pools, const struct pool *pool,
                               const struct line_samples *samples)
{
    struct map threads = {0};
    bool has_one_site = pool->site && !(pool->flags & (POOL_OF_THREADS | POOL_SPANS_RANKS));
    bool well = true;
    for (size_t i = 0; i < pool->tasks.count && has_one_site; i++) {
        has_one_site = user_line_is_same(pool->tasks.items[i].site, pool->site);
        well &= map_put(&threads, (uint64_t)pool->tasks.items[i].thread, true);
    }
    for (size_t i = 0; i < samples->list.count && has_one_site; i++) {
        const struct line_sample *sample = &samples->list.items[i];
        const struct sampled_node *node = node_of(samples, sample);
        if (sample->site && node && node->owner < 0 &&
            map_get(&threads, (uint64_t)sample->thread) && sample->state != SAMPLE_IN_CALLEE &&
            sample->function != pool->function)
            well &=
                map_put(&pools->forking_lines, pools_line_key(sample->site), (uintptr_t)pool->site);
    }
    map_free(&threads);
    return well;
}

/* Pools come rank by rank, so each rank's samples are read about once. */
static bool read_samples(struct pools *pools, struct user_lines *lines)
{
    struct map task_functions = {0};
    bool well = true;
    FOR_EACH (pool, pools->list)
        for (size_t i = 0; i < pool->tasks.count && pool->is_team; i++)
            if (pool->tasks.items[i].function)
                well &= map_put(&task_functions, (uint64_t)pool->tasks.items[i].function->id, true);
    int64_t marked_rank = -1;
    FOR_EACH (pool, pools->list) {
        const struct line_samples *samples = NULL;
        if (pool->is_team)
            samples = user_lines_samples(lines, pool->rank);
        if (!samples)
            continue;
        find_parent_share(pool, samples);
        well &=
            mark_waiting_lines(pools, pool, samples) && mark_forking_lines(pools, pool, samples);
        for (size_t i = 0; i < samples->list.count && pool->rank != marked_rank; i++) {
            const struct line_sample *sample = &samples->list.items[i];
            if (sample->site && is_within_task(samples, sample, &task_functions))
                well &= map_put(&pools->task_lines, pools_line_key(sample->site), true);
        }
        marked_rank = pool->rank;
    }
    map_free(&task_functions);
    return well || trace_out_of_memory(lines->profile->trace);
}

static bool add_team(struct teams *teams, const struct profile *profile, const struct pool *pool)
{
    bool spans = pool->flags & POOL_SPANS_RANKS;
    /* Workers in their parent's job wait for it in MPI, which the ranks' efficiency has counted. */
    bool is_counted = spans && !(pool->flags & POOL_RUNS_GRAPHS) && pool->submissions.count &&
                      !trace_facts_are_merged(&profile->facts);
    if (!pool->is_team || pool->workers < 2 || is_counted)
        return true;
    struct team team = {.kind = TEAM_OF_POOL,
                        .rank = pool->rank,
                        .weight = spans ? (double)profile->ranks_present : pool->weight,
                        .span_s = pool_span_s(pool),
                        .offered_s = pool->offered_s,
                        .busy_s = pool->busy_s};
    FOR_EACH (rank, profile->ranks) {
        if (rank->rank != pool->rank || spans || !(rank->comm_s > 0))
            continue;
        /* While the rank communicates between two rounds, its workers' time is lost already. */
        double between_s = 0;
        FOR_EACH (task, pool->tasks) {
            if (task->begins_round)
                between_s += task->delay_s;
        }
        double counted_s = fmin(rank->comm_s, between_s * (1 - pool->parent_share));
        team.offered_s -= (double)pool->workers * counted_s;
    }
    return teams_add(teams, profile, team);
}

static int busiest_first(const void *left, const void *right)
{
    const struct pool *a = left;
    const struct pool *b = right;
    return ORDER(b->is_team, a->is_team) ?: ORDER(b->offered_s, a->offered_s)
                                         ?: ORDER(a->from_ns, b->from_ns);
}

bool pools_find(struct pools *pools, struct teams *teams, struct user_lines *lines)
{
    const struct profile *profile = lines->profile;
    if (profile->region || !profile->trace->rows[TABLE_POOLS])
        return true;
    if (!pool_rows_read(pools, profile))
        return false;
    FOR_EACH (pool, pools->list)
        if (!measure(pool, profile))
            return false;
    if (!read_samples(pools, lines))
        return false;
    FOR_EACH (pool, pools->list)
        if (!add_team(teams, profile, pool))
            return false;
    SORT(pools->list, busiest_first);
    return true;
}

void pools_free(struct pools *pools)
{
    FOR_EACH (pool, pools->list)
        pool_rows_free(pool);
    free(pools->list.items);
    map_free(&pools->waiting_lines);
    map_free(&pools->waiting_functions);
    map_free(&pools->task_lines);
    map_free(&pools->forking_lines);
}
