#include "analysis/phases/idle_threads.h"

#include <fnmatch.h>
#include <math.h>

struct sampled_time {
    double all_s;
    double waiting_s;
};

/* Samples see nothing outside the program's own code, but these functions can only be waiting. */
static bool only_waits(const struct function_profile *function)
{
    static const char *const waits[][2] = {
        {"wait", "*/threading.py"},
        {"join", "*/threading.py"},
        {"_wait_for_tstate_lock", "*/threading.py"},
        {"select", "*/selectors.py"},
        {"_worker", "*/concurrent/futures/thread.py"},
        {"_recv", "*/multiprocessing/connection.py"},
        {"__enter__", "*/multiprocessing/synchronize.py"},
        {"put", "*/multiprocessing/queues.py"},
        {"_handle_tasks", "*/multiprocessing/pool.py"},
    };
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        const char *dot = strrchr(function->name, '.');
        const char *name;
        if (dot)
            name = dot + 1;
        else
            name = function->name;
        if (strcmp(name, waits[i][0]) == 0 && fnmatch(waits[i][1], function->file, 0) == 0)
            return true;
    }
    return false;
}

static bool may_be_idle(const struct rank_timeline *timeline, size_t node)
{
    const struct thread *thread =
        &timeline->threads.items[timeline->nodes.numbers[NODES_thread][node]];
    return !thread->is_main && !thread->name[0] &&
           !(rank_timeline_function(timeline, (int64_t)node)->traits & TRAIT_INTERCEPTED);
}

static bool is_in_child(const struct rank_timeline *timeline, size_t node)
{
    const struct thread *thread =
        &timeline->threads.items[timeline->nodes.numbers[NODES_thread][node]];
    return thread->pid != timeline->profile->rank_rows.numbers[RANKS_pid][thread->rank];
}

/*
 * The calls that no sample saw cannot have run for longer than the processor time of all the other
 * threads. That processor time is known only for the job's span. A smaller share may be a wait for
 * a core.
 */
static double least_idle_share(const struct rank_timeline *timeline, int64_t rank, double unseen_s)
{
    const double plain_share = 0.8;
    int64_t *const *facts = timeline->profile->rank_rows.numbers;
    int64_t running_ns = facts[RANKS_other_threads_ns][rank];
    if (running_ns < 0 || !(unseen_s > 0) || timeline->profile->region)
        return 0;
    double span_ns = (double)(facts[RANKS_span_end_ns][rank] - facts[RANKS_span_start_ns][rank]);
    double life_ns = (double)(facts[RANKS_end_ns][rank] - facts[RANKS_start_ns][rank]);
    double share = 1 - (double)running_ns / 1e9 / unseen_s;
    bool may_lie_outside_span = unseen_s * 1e9 < 2 * (life_ns - span_ns);
    if (share >= plain_share && !may_lie_outside_span)
        return share;
    return 0;
}

/*
 * A call that no sample saw cannot have run for longer than the sampler saw its whole thread
 * active.
 */
static double idle_share_in_thread(const struct rank_timeline *timeline, const struct rows *threads,
                                   size_t node)
{
    int64_t thread = timeline->nodes.numbers[NODES_thread][node];
    double own_ns = (double)timeline->nodes.numbers[NODES_exclusive_ns][node];
    double active_ns = (double)threads->numbers[THREADS_active_ns][thread];
    double inactive_ns = (double)threads->numbers[THREADS_inactive_ns][thread];
    if (!(own_ns > 0) || active_ns < 0 || inactive_ns < own_ns / 2)
        return 0;
    return fmax(1 - active_ns / own_ns, 0);
}

static void find_shares(double *shares, const struct sampled_time *times,
                        const struct rank_timeline *timeline, const struct rows *threads,
                        int64_t rank)
{
    const double unseen = -1;
    double unseen_s = 0;
    for (size_t i = 0; i < timeline->nodes.count; i++) {
        const struct function_profile *function = rank_timeline_function(timeline, (int64_t)i);
        if (function->kind == FUNCTION_GIL) {
            shares[i] = 1;
            continue;
        }
        if (!may_be_idle(timeline, i))
            continue;
        if (times[i].all_s > 0) {
            shares[i] = times[i].waiting_s / times[i].all_s;
        } else if (only_waits(function) || strcmp(function->name, BLOCKED_NAME) == 0) {
            shares[i] = 1;
        } else if (!is_in_child(timeline, i) && !function->estimated) {
            shares[i] = unseen;
            unseen_s += (double)timeline->nodes.numbers[NODES_exclusive_ns][i] / 1e9;
        }
    }
    double unseen_share = least_idle_share(timeline, rank, unseen_s);
    for (size_t i = 0; i < timeline->nodes.count; i++)
        if (shares[i] == unseen)
            shares[i] = fmax(unseen_share, idle_share_in_thread(timeline, threads, i));
}

double *idle_threads_shares(const struct rank_timeline *timeline,
                            const struct line_samples *samples)
{
    double *shares = calloc(timeline->nodes.count + 1, sizeof *shares);
    struct sampled_time *times = calloc(timeline->nodes.count + 1, sizeof *times);
    struct rows threads = {0};
    if (!shares || !times ||
        !trace_read_rank(timeline->profile->trace, TABLE_THREADS, samples->rank, &threads)) {
        rows_free(&threads);
        free(shares);
        free(times);
        return NULL;
    }
    FOR_EACH (sample, samples->list) {
        if (sample->node < 0 || !line_sample_is_useful(sample))
            continue;
        times[sample->node].all_s += sample->time_s;
        if (!sample_state_is_running(sample->state) && !sample->holds_gil)
            times[sample->node].waiting_s += sample->time_s;
    }
    find_shares(shares, times, timeline, &threads, samples->rank);
    rows_free(&threads);
    free(times);
    return shares;
}
