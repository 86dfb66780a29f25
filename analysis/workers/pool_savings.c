#include "analysis/workers/pool_savings.h"

#include <math.h>
#include <sys/param.h>

/* A pool makes its processes as it is opened, or else at its first submission. */
static int64_t making_began_ns(const struct pool *pool, int64_t first_born_ns)
{
    int64_t began_ns = INT64_MIN;
    FOR_EACH (member, pool->members)
        if (member->thread < 0 && member->ready_ns <= first_born_ns)
            began_ns = MAX(began_ns, member->ready_ns);
    if (pool->submissions.count && pool->submissions.items[0].first_ns <= first_born_ns)
        began_ns = MAX(began_ns, pool->submissions.items[0].first_ns);
    if (began_ns == INT64_MIN)
        return first_born_ns;
    return began_ns;
}

/* Processes are made one after another, and then share the cores while they start. */
static double added_start_s(const struct pool *pool, int64_t workers)
{
    int64_t first_born_ns = INT64_MAX;
    int64_t last_born_ns = INT64_MIN;
    double starting_s = 0;
    int64_t count = 0;
    if (pool->flags & (POOL_OF_THREADS | POOL_SPANS_RANKS))
        return 0;
    FOR_EACH (member, pool->members) {
        if (member->thread < 0 || count == pool->workers || member->born_ns > pool->from_ns)
            continue;
        first_born_ns = MIN(first_born_ns, member->born_ns);
        last_born_ns = MAX(last_born_ns, member->born_ns);
        starting_s += (double)(member->ready_ns - member->born_ns) / 1e9;
        count++;
    }
    if (!count)
        return 0;
    double apart_s =
        (double)(last_born_ns - making_began_ns(pool, first_born_ns)) / 1e9 / (double)count;
    double cores = (double)workers;
    if (pool->cores)
        cores = (double)pool->cores;
    double crowding = fmax((double)workers / cores, 1) / fmax((double)pool->workers / cores, 1);
    double making_s = apart_s * (double)(workers - pool->workers);
    double crowded_s = starting_s / (double)count * (crowding - 1);
    if (workers > pool->workers)
        return fmax(making_s, crowded_s);
    return fmin(making_s, crowded_s);
}

static bool is_changed(const struct pool *pool, struct task_change change)
{
    if (!pool->is_team || !change.site)
        return pool->is_team;
    FOR_EACH (task, pool->tasks)
        if (user_line_is_same(task->site, change.site))
            return true;
    return false;
}

static double saving_of_pool_s(const struct pool *pool, struct task_change change)
{
    double before_s = task_replay_length_s(pool, (struct task_change){0});
    double saving_s = before_s - task_replay_length_s(pool, change);
    /* The replay may have given the tasks to the workers less happily than the run did. */
    if (before_s > pool_span_s(pool))
        saving_s *= pool_span_s(pool) / before_s;
    if (change.workers)
        return saving_s - added_start_s(pool, change.workers);
    return saving_s;
}

/*
 * Returns the saving of one rank's pools or, with -1, of the pools that span ranks. Returns NaN if
 * the change meets no pool.
 */
static double saving_on_rank_s(const struct pools *pools, int64_t rank, struct task_change change)
{
    double saving_s = 0;
    double spans_s = 0;
    int64_t from_ns = INT64_MAX;
    int64_t to_ns = INT64_MIN;
    FOR_EACH (pool, pools->list) {
        int64_t owner = pool->flags & POOL_SPANS_RANKS ? -1 : pool->rank;
        if (owner != rank || !is_changed(pool, change))
            continue;
        saving_s += saving_of_pool_s(pool, change);
        spans_s += pool_span_s(pool);
        from_ns = MIN(from_ns, pool->from_ns);
        to_ns = MAX(to_ns, pool->to_ns);
    }
    if (!(spans_s > 0))
        return NAN;
    /* The savings of pools that ran side by side do not add up. */
    return saving_s * fmin((double)(to_ns - from_ns) / 1e9 / spans_s, 1);
}

double pool_savings_s(const struct pools *pools, const struct profile *profile,
                      struct task_change change)
{
    double spanning_s = saving_on_rank_s(pools, -1, change);
    if (!isnan(spanning_s))
        return spanning_s;
    double longest_s = 0;
    double changed_longest_s = 0;
    bool is_met = false;
    FOR_EACH (rank, profile->ranks) {
        if (!(rank->weight > 0))
            continue;
        double saving_s = saving_on_rank_s(pools, rank->rank, change);
        double useful_s = isnan(rank->useful_s) ? rank->wall_s : rank->useful_s;
        is_met |= !isnan(saving_s);
        longest_s = fmax(longest_s, useful_s);
        if (!isnan(saving_s))
            useful_s -= saving_s;
        changed_longest_s = fmax(changed_longest_s, useful_s);
    }
    if (!is_met)
        return NAN;
    return longest_s - changed_longest_s;
}
