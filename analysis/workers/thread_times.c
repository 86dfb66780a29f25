#include "analysis/workers/thread_times.h"

#include <fnmatch.h>
#include <math.h>

/* The threads of pools spend their lives in these functions. */
static const struct {
    const char *name;
    const char *file;
    enum thread_role role;
} entries[] = {
    {"_worker", "*/concurrent/futures/thread.py", THREAD_OF_POOL},
    {"_worker", "*/distributed/threadpoolexecutor.py", THREAD_OF_POOL},
    {"worker", "*/multiprocessing/pool.py", THREAD_OF_POOL},
    {"*_handle_*", "*/multiprocessing/pool.py", THREAD_FEEDER},
    {"*_feed", "*/queues.py", THREAD_FEEDER},
    {"*run", "*/concurrent/futures/process.py", THREAD_FEEDER},
    {"*run", "*/loky/process_executor.py", THREAD_FEEDER},
    {"_manager*", "*/mpi4py/futures/*", THREAD_FEEDER},
    {"*run_loop", "*/distributed/utils.py", THREAD_FEEDER},
    {"_pin_memory_loop", "*/torch/utils/data/*", THREAD_FEEDER},
};

static enum thread_role role_of_entry(const struct function_profile *function)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (fnmatch(entries[i].name, function->name, 0) == 0 &&
            fnmatch(entries[i].file, function->file, 0) == 0)
            return entries[i].role;
    return THREAD_PLAIN;
}

static void add_nodes(struct thread_time *times, const struct rank_timeline *timeline)
{
    int64_t *const *column = timeline->nodes.numbers;
    bool is_traced = timeline->profile->facts.mode & MODE_TRACE;
    for (size_t i = 0; i < timeline->nodes.count; i++) {
        const struct function_profile *function = rank_timeline_function(timeline, (int64_t)i);
        struct thread_time *time = &times[column[NODES_thread][i]];
        double own_s = fmax((double)column[NODES_exclusive_ns][i] / 1e9, 0);
        /* A traced function's own time includes what was sampled beneath it. */
        if (is_traced && (column[NODES_flags][i] & NODE_SAMPLED))
            continue;
        time->life_s += own_s;
        time->runs_python |= function->kind == FUNCTION_PYTHON;
        if (function->kind == FUNCTION_GIL)
            time->gil_s += own_s;
        else if (function->time_class == CLASS_IO)
            time->io_s += own_s;
        else if (function_communicates(function))
            time->comm_s += own_s;
        if (function_communicates(function) && !(function->traits & TRAIT_POLLS))
            time->communications += column[NODES_calls][i];
    }
}

/* Threads that follow each other share their rows, so the role that took most time decides. */
static void find_roles(struct thread_time *times, const struct rank_timeline *timeline)
{
    int64_t *const *column = timeline->nodes.numbers;
    for (size_t i = 0; i < timeline->nodes.count; i++) {
        struct thread_time *time = &times[column[NODES_thread][i]];
        double call_s = (double)column[NODES_inclusive_ns][i] / 1e9;
        if (time->role == THREAD_PLAIN && call_s > (time->life_s - time->gil_s) / 2)
            time->role = role_of_entry(rank_timeline_function(timeline, (int64_t)i));
    }
}

static void add_samples(struct thread_time *times, const struct line_samples *samples)
{
    FOR_EACH (sample, samples->list) {
        if (sample->thread < 0)
            continue;
        struct thread_time *time = &times[sample->thread];
        time->sampled.from_ns = MIN(time->sampled.from_ns, sample->first_ns);
        time->sampled.to_ns = MAX(time->sampled.to_ns, sample->last_ns);
        if (thread_sample_is_inactive(sample)) {
            time->inactive_in_code_s += sample->time_s;
        } else if (line_sample_is_useful(sample)) {
            time->in_code_s += sample->time_s;
            if (sample->holds_gil)
                time->holding_in_code_s += sample->time_s;
            if (!sample_state_is_running(sample->state))
                time->blocked_holding_s += sample->time_s;
        }
    }
}

/* A thread that no sample saw is not known to have worked. */
static void divide_rest(struct thread_time *time, const struct rows *threads, size_t row)
{
    double active_ns = fmax((double)threads->numbers[THREADS_active_ns][row], 0);
    double inactive_ns = fmax((double)threads->numbers[THREADS_inactive_ns][row], 0);
    double rest_s = fmax(time->life_s - time->gil_s - time->comm_s, 0);
    time->active_s = rest_s * active_ns / fmax(active_ns + inactive_ns, 1);
    time->inactive_s = rest_s - time->active_s;
    time->inactive_in_code_s = fmin(time->inactive_in_code_s, time->inactive_s);
    time->blocked_holding_s = fmin(time->blocked_holding_s, time->active_s);
}

struct thread_time *thread_times_find(const struct rank_timeline *timeline,
                                      const struct line_samples *samples)
{
    const struct profile *profile = timeline->profile;
    struct rows threads = {0};
    struct thread_time *times = calloc(timeline->threads.count + 1, sizeof *times);
    if (!times || !trace_read_rank(profile->trace, TABLE_THREADS, samples->rank, &threads)) {
        trace_out_of_memory(profile->trace);
        rows_free(&threads);
        free(times);
        return NULL;
    }
    int64_t rank_pid = profile->rank_rows.numbers[RANKS_pid][samples->rank];
    FOR_EACH (thread, timeline->threads) {
        struct thread_time *time = &times[thread->number];
        time->thread = thread;
        time->sampled = (struct interval){.from_ns = INT64_MAX, .to_ns = INT64_MIN};
        if (thread->is_main || (thread->pid != rank_pid && thread->thread_id == thread->pid))
            time->role = THREAD_MAIN;
    }
    add_nodes(times, timeline);
    find_roles(times, timeline);
    add_samples(times, samples);
    for (size_t i = 0; i < timeline->threads.count; i++)
        divide_rest(&times[i], &threads, i);
    rows_free(&threads);
    return times;
}
