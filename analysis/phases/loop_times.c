#include "analysis/phases/loop_times.h"

#include <math.h>

#define IDLE_SHARE 0.99 /* a share of a call's time, with its callees */

struct node_time {
    double recorded_ns;    /* on the timeline */
    double recorded_calls; /* on the timeline */
    double within_ns;
    double within_calls;
    double callees_ns; /* within the interval */
    double mpi_ns;     /* within the interval */
    double after_ns;
    double callees_after_ns;
    double idle_ns; /* with its callees, in the whole run */
};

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
            if (event.end_ns > interval.to_ns)
                node->after_ns +=
                    (double)event.end_ns - fmax((double)event.start_ns, (double)interval.to_ns);
            if (within_ns <= 0)
                continue;
            node->within_ns += within_ns;
            node->within_calls += (double)event.calls;
            if (parents[event.node] >= 0)
                times[parents[event.node]].callees_ns += within_ns;
        }
    }
}

/*
 * Calls that are too short for the timeline lie within the interval as far as their caller does, if
 * they fit.
 */
static void add_short_calls(struct node_time *times, const struct rows *nodes, size_t i,
                            bool paths_ran_out)
{
    int64_t *const *column = nodes->numbers;
    int64_t parent = column[NODES_parent][i];
    struct node_time *node = &times[i];
    double inclusive_ns = (double)column[NODES_inclusive_ns][i];
    double short_ns = inclusive_ns - node->recorded_ns;
    double share = 1;
    if (node->recorded_ns > 0)
        share = node->within_ns / node->recorded_ns;
    /* A run of polls is one event, which also spans the work between them. */
    if (short_ns < 0)
        node->within_ns = share * inclusive_ns;
    /* While there is room, calls that recur get paths, so what stays folded is not the loop's. */
    if ((column[NODES_flags][i] & NODE_FOLDED) && !(node->recorded_ns > 0) && !paths_ran_out)
        share = 0;
    if (parent >= 0) {
        if (times[parent].within_ns - times[parent].callees_ns < short_ns / 2)
            share = 0;
        else
            share = times[parent].within_calls / fmax((double)column[NODES_calls][parent], 1);
    }
    node->within_ns += share * fmax(short_ns, 0);
    node->within_calls += share * ((double)column[NODES_calls][i] - node->recorded_calls);
}

/* The short calls that are not within the interval lie before and after it as their caller does. */
static void add_short_calls_after(struct node_time *times, const struct rows *nodes, size_t i)
{
    const int64_t *inclusive_ns = nodes->numbers[NODES_inclusive_ns];
    int64_t parent = nodes->numbers[NODES_parent][i];
    struct node_time *node = &times[i];
    double outside_ns = fmax((double)inclusive_ns[i] - node->within_ns, 0);
    if (parent >= 0 && !(node->recorded_ns > 0)) {
        double callers_outside_ns = (double)inclusive_ns[parent] - times[parent].within_ns;
        node->after_ns = outside_ns * times[parent].after_ns / fmax(callers_outside_ns, 1);
    }
    node->after_ns = fmin(node->after_ns, outside_ns);
    if (parent >= 0)
        times[parent].callees_after_ns += node->after_ns;
}

static void limit_to_interval(struct node_time *times, struct rank_timeline *timeline,
                              struct interval interval)
{
    const struct rows *nodes = &timeline->nodes;
    read_events(times, timeline, interval);
    for (size_t i = 0; i < nodes->count; i++)
        add_short_calls(times, nodes, i, timeline->profile->shortfalls & SHORTFALL_PATHS_FOLDED);
    for (size_t i = 0; i < nodes->count; i++) {
        add_short_calls_after(times, nodes, i);
        times[i].callees_ns = 0;
    }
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

/* A folded node's callees are not known, so its own time is shared like its calls. */
static struct node_phases phases_of(const struct node_time *node, const struct rows *nodes,
                                    size_t i)
{
    int64_t *const *column = nodes->numbers;
    double exclusive_ns = fmax((double)column[NODES_exclusive_ns][i], 1);
    double within = (node->within_ns - node->callees_ns) / exclusive_ns;
    double after = (node->after_ns - node->callees_after_ns) / exclusive_ns;
    if (column[NODES_flags][i] & NODE_FOLDED)
        within = node->within_calls / fmax((double)column[NODES_calls][i], 1);
    within = fmin(fmax(within, 0), 1);
    return (struct node_phases){.within = within,
                                .after = fmin(fmax(after, 0), 1 - within),
                                .estimated = node->recorded_calls < (double)column[NODES_calls][i]};
}

static void add_idle_times(struct node_time *times, const struct rows *nodes,
                           const double *idle_shares)
{
    for (size_t i = nodes->count; i-- > 0;) {
        int64_t parent = nodes->numbers[NODES_parent][i];
        times[i].idle_ns += idle_shares[i] * (double)nodes->numbers[NODES_exclusive_ns][i];
        if (parent >= 0)
            times[parent].idle_ns += times[i].idle_ns;
    }
}

bool loop_times_add(struct loop_sums sums, struct rank_timeline *timeline,
                    const struct interval *interval, const double *idle_shares)
{
    const struct rows *nodes = &timeline->nodes;
    int64_t *const *column = nodes->numbers;
    struct node_time *times = calloc(nodes->count + 1, sizeof *times);
    if (!times)
        return trace_out_of_memory(timeline->profile->trace);
    if (interval)
        limit_to_interval(times, timeline, *interval);
    add_idle_times(times, nodes, idle_shares);
    for (size_t i = 0; i < nodes->count; i++) {
        int64_t function = column[NODES_function][i];
        const struct node_time *node = &times[i];
        double useful_ns = (double)(column[NODES_inclusive_ns][i] - column[NODES_mpi_ns][i]);
        struct loop_time time = {.calls = (double)column[NODES_calls][i],
                                 .time_s = useful_ns / 1e9,
                                 .exclusive_s = (double)column[NODES_exclusive_ns][i] / 1e9};
        add_time(&sums.all[function], &time, column[NODES_flags][i]);
        sums.all[function].idle_s += idle_shares[i] * time.exclusive_s;
        if (interval) {
            sums.nodes[i] = phases_of(node, nodes, i);
            time.calls = node->within_calls;
            time.time_s = fmin((node->within_ns - node->mpi_ns) / 1e9, time.time_s);
            time.exclusive_s *= sums.nodes[i].within;
        }
        double idle_share = node->idle_ns / fmax(useful_ns, 1);
        time.time_s *= 1 - idle_share;
        time.exclusive_s *= 1 - idle_shares[i];
        if (idle_share <= IDLE_SHARE)
            add_time(&sums.within[function], &time, column[NODES_flags][i]);
    }
    free(times);
    return !timeline->profile->trace->failure.text[0];
}

bool loop_times_divide(struct node_phases *phases, struct rank_timeline *timeline,
                       struct interval interval)
{
    struct node_time *times = calloc(timeline->nodes.count + 1, sizeof *times);
    if (!times)
        return trace_out_of_memory(timeline->profile->trace);
    limit_to_interval(times, timeline, interval);
    for (size_t i = 0; i < timeline->nodes.count; i++)
        phases[i] = phases_of(&times[i], &timeline->nodes, i);
    free(times);
    return !timeline->profile->trace->failure.text[0];
}
