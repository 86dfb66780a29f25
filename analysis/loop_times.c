#include "analysis/loop_times.h"

#include <fnmatch.h>
#include <math.h>

#define IDLE_SHARE 0.99 /* of a thread's time */

struct node_time {
    double recorded_ns, recorded_calls; /* on the timeline */
    double within_ns, within_calls;
    double callees_ns, mpi_ns; /* within, too */
};

/* Whether its own time is a wait for a lock, queue, event or selector. */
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
        if (strcmp(dot ? dot + 1 : function->name, waits[i][0]) == 0 &&
            fnmatch(waits[i][1], function->file, 0) == 0)
            return true;
    }
    return false;
}

static void read_events(struct node_time *times, struct rank_timeline *timeline,
                        struct interval interval)
{
    const int64_t *parents = timeline->nodes.numbers[NODES_parent];
    FOR_EACH (thread, timeline->threads) {
        events_seek(&timeline->events, thread);
        for (struct event event; events_next(&timeline->events, &event);) {
            struct node_time *node = &times[event.node];
            double within_ns = fmin((double)event.end_ns, (double)interval.to_ns) -
                               fmax((double)event.start_ns, (double)interval.from_ns);
            node->recorded_ns += (double)(event.end_ns - event.start_ns);
            node->recorded_calls += (double)event.calls;
            if (within_ns <= 0)
                continue;
            node->within_ns += within_ns;
            node->within_calls += (double)event.calls;
            if (parents[event.node] >= 0)
                times[parents[event.node]].callees_ns += within_ns;
        }
    }
}

/* Calls that are too short for the timeline are within as far as their caller is, if they fit. */
static void add_short_calls(struct node_time *times, const struct rows *nodes, size_t i,
                            bool paths_ran_out)
{
    int64_t *const *column = nodes->numbers, parent = column[NODES_parent][i];
    struct node_time *node = &times[i];
    double inclusive_ns = (double)column[NODES_inclusive_ns][i],
           short_ns = inclusive_ns - node->recorded_ns,
           share = node->recorded_ns > 0 ? node->within_ns / node->recorded_ns : 1;
    /* A run of polls is one event, which also spans the work between them. */
    if (short_ns < 0)
        node->within_ns = share * inclusive_ns;
    /* While there is room, calls that recur get paths, so what stays folded is not the loop's. */
    if ((column[NODES_flags][i] & NODE_FOLDED) && !(node->recorded_ns > 0) && !paths_ran_out)
        share = 0;
    if (parent >= 0)
        share = times[parent].within_ns - times[parent].callees_ns < short_ns / 2
                    ? 0
                    : times[parent].within_calls / fmax((double)column[NODES_calls][parent], 1);
    node->within_ns += share * fmax(short_ns, 0);
    node->within_calls += share * ((double)column[NODES_calls][i] - node->recorded_calls);
}

static void limit_to_interval(struct node_time *times, struct rank_timeline *timeline,
                              struct interval interval)
{
    const struct rows *nodes = &timeline->nodes;
    read_events(times, timeline, interval);
    for (size_t i = 0; i < nodes->count; i++)
        add_short_calls(times, nodes, i, timeline->profile->shortfalls & SHORTFALL_PATHS_FOLDED);
    for (size_t i = 0; i < nodes->count; i++)
        times[i].callees_ns = 0;
    for (size_t i = nodes->count; i-- > 0;) {
        int64_t parent = nodes->numbers[NODES_parent][i];
        if (function_communicates(rank_timeline_function(timeline, (int64_t)i)))
            times[i].mpi_ns = times[i].within_ns;
        if (parent >= 0) {
            times[parent].callees_ns += times[i].within_ns;
            times[parent].mpi_ns += times[i].mpi_ns;
        }
    }
}

static void add_time(struct loop_time *sum, const struct loop_time *time, int64_t flags)
{
    sum->calls += time->calls;
    sum->time_s += flags & NODE_RECURSIVE ? 0 : fmax(time->time_s, 0);
    sum->exclusive_s += fmax(time->exclusive_s, 0);
}

bool loop_times_add(struct loop_time *within, struct loop_time *all, struct rank_timeline *timeline,
                    const struct interval *interval)
{
    const struct rows *nodes = &timeline->nodes;
    int64_t *const *column = nodes->numbers;
    struct node_time *times = calloc(nodes->count + 1, sizeof *times);
    struct {
        double all_ns, waiting_ns;
    } *threads = calloc(timeline->threads.count + 1, sizeof *threads);
    bool well = times && threads;
    if (well && interval)
        limit_to_interval(times, timeline, *interval);
    for (size_t i = 0; i < nodes->count && well; i++) {
        double exclusive_ns = (double)column[NODES_exclusive_ns][i];
        threads[column[NODES_thread][i]].all_ns += exclusive_ns;
        if (only_waits(rank_timeline_function(timeline, (int64_t)i)))
            threads[column[NODES_thread][i]].waiting_ns += exclusive_ns;
    }
    for (size_t i = 0; i < nodes->count && well; i++) {
        const struct function_profile *function = rank_timeline_function(timeline, (int64_t)i);
        const struct node_time *node = &times[i];
        int64_t thread = column[NODES_thread][i], flags = column[NODES_flags][i];
        struct loop_time time = {(double)column[NODES_calls][i],
                                 (double)(column[NODES_inclusive_ns][i] - column[NODES_mpi_ns][i]) /
                                     1e9,
                                 (double)column[NODES_exclusive_ns][i] / 1e9};
        add_time(&all[function->id], &time, flags);
        if (!timeline->threads.items[thread].is_main &&
            (only_waits(function) ||
             threads[thread].waiting_ns > IDLE_SHARE * threads[thread].all_ns))
            continue;
        /* A folded node's callees are not known, so its own time is shared like its calls. */
        if (interval)
            time = (struct loop_time){
                node->within_calls, fmin((node->within_ns - node->mpi_ns) / 1e9, time.time_s),
                flags & NODE_FOLDED
                    ? time.exclusive_s * node->within_calls / fmax(time.calls, 1)
                    : fmin((node->within_ns - node->callees_ns) / 1e9, time.exclusive_s)};
        add_time(&within[function->id], &time, flags);
    }
    free(times);
    free(threads);
    return well ? !timeline->profile->trace->failure.text[0]
                : trace_out_of_memory(timeline->profile->trace);
}
