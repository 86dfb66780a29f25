/*
 * To find growth, the loop is cut into parts of equally many steps, and each is judged by its
 * quickest step, since a busy machine only ever adds time. Load that comes or goes makes a jump;
 * growth is gradual.
 */
#include "analysis/phases/growth.h"

#include "analysis/lines/own_code.h"

#include <math.h>

enum { PARTS = 8, FEWEST_STEPS = 2 * PARTS };
#define SMALLEST_FACTOR 2.0 /* from the first part to the last */
                            /*
                             * Each part must rise above the one before by this share of the whole rise. One part may miss it.
                             */
#define SMALLEST_RISE 0.02
#define LARGEST_RISE 0.5
/* A callee is named in its caller's place if it has this share of the growth. */
#define CALLEES_SHARE 0.6

/* A series is one node's time outside MPI, step by step. */
struct series {
    double quickest_ns[PARTS];
    double total_ns;
    double step_ns;
    double steps[PARTS]; /* in how many steps the node ran */
    size_t step;
    int64_t mpi_ns; /* within the call that is running */
};

/*
 * These are the steps that have a start on the timeline. Those that touch a hole are not measured.
 */
struct steps {
    size_t count;
    bool *is_broken;
    double weights[PARTS]; /* for how many steps a measured one stands */
};

static bool weigh_steps(struct steps *steps, const struct main_loop *loop)
{
    const int64_t *starts = loop->starts.items;
    double all_ns[PARTS] = {0};
    double measured_ns[PARTS] = {0};
    steps->count = loop->starts.count - 1;
    steps->is_broken = calloc(steps->count + 1, sizeof *steps->is_broken);
    for (size_t step = 0; step < steps->count && steps->is_broken; step++) {
        struct interval interval = {starts[step], starts[step + 1]};
        size_t part = step * PARTS / steps->count;
        steps->is_broken[step] = interval_set_overlap_ns(&loop->holes, interval) > 0;
        all_ns[part] += (double)(interval.to_ns - interval.from_ns);
        if (!steps->is_broken[step])
            measured_ns[part] += (double)(interval.to_ns - interval.from_ns);
    }
    for (int part = 0; part < PARTS; part++)
        steps->weights[part] = measured_ns[part] > 0 ? all_ns[part] / measured_ns[part] : 1;
    return steps->is_broken;
}

static void end_step(struct series *series, const struct steps *steps)
{
    if (series->step_ns <= 0 || !steps->count)
        return;
    size_t part = series->step * PARTS / steps->count;
    if (series->steps[part])
        series->quickest_ns[part] = fmin(series->quickest_ns[part], series->step_ns);
    else
        series->quickest_ns[part] = series->step_ns;
    series->steps[part] += steps->weights[part];
    series->total_ns += steps->weights[part] * series->step_ns;
    series->step_ns = 0;
}

static void add_time(struct series *series, size_t step, const struct steps *steps, int64_t time_ns)
{
    if (steps->is_broken[step])
        return;
    if (step != series->step)
        end_step(series, steps);
    series->step = step;
    series->step_ns += (double)time_ns;
}

static bool rises_steadily(const struct series *series)
{
    const double *quickest_ns = series->quickest_ns;
    double rise_ns = quickest_ns[PARTS - 1] - quickest_ns[0];
    int misses = 0;
    for (int part = 1; part < PARTS; part++) {
        double step_up_ns = quickest_ns[part] - quickest_ns[part - 1];
        if (step_up_ns > LARGEST_RISE * rise_ns)
            return false;
        misses += step_up_ns < SMALLEST_RISE * rise_ns;
    }
    return misses <= 1 && rise_ns > 0 && quickest_ns[PARTS - 1] >= SMALLEST_FACTOR * quickest_ns[0];
}

/* A part's quickest step is its first, so a typical one lies halfway to the next part's. */
static double quickest_at(const struct series *series, int part)
{
    const double *quickest_ns = series->quickest_ns;
    if (part < PARTS)
        return quickest_ns[part];
    return quickest_ns[PARTS - 1] + (quickest_ns[PARTS - 1] - quickest_ns[PARTS - 3]) / 2;
}

static double grown_ns(const struct series *series)
{
    double all_ns = 0;
    double steady_ns = 0;
    for (int part = 0; part < PARTS; part++) {
        all_ns +=
            series->steps[part] * (quickest_at(series, part) + quickest_at(series, part + 1)) / 2;
        steady_ns += series->steps[part] * series->quickest_ns[0];
    }
    if (all_ns > steady_ns)
        return series->total_ns * (1 - steady_ns / all_ns);
    return 0;
}

/* The marking call's caller holds the loop, and is given each whole step's time outside MPI. */
static void read_steps(struct series *by_node, struct series *whole, struct rank_timeline *timeline,
                       const struct main_loop *loop, const struct steps *steps)
{
    const int64_t *parents = timeline->nodes.numbers[NODES_parent];
    const int64_t *starts = loop->starts.items;
    int64_t holder = parents[loop->node];
    size_t step = 0;
    for (struct event event; events_next(&timeline->events, &event);) {
        struct series *series = &by_node[event.node];
        int64_t time_ns = event.end_ns - event.start_ns;
        int64_t mpi_ns = series->mpi_ns;
        bool communicates = function_communicates(rank_timeline_function(timeline, event.node));
        series->mpi_ns = 0;
        if (parents[event.node] >= 0)
            by_node[parents[event.node]].mpi_ns += communicates ? time_ns : mpi_ns;
        while (step < steps->count && event.end_ns > starts[step + 1]) {
            add_time(whole, step, steps, starts[step + 1] - starts[step]);
            if (holder >= 0)
                add_time(&by_node[holder], step, steps, starts[step + 1] - starts[step]);
            step++;
        }
        if (step == steps->count || event.start_ns < starts[step] || event.node == holder)
            continue;
        if (!communicates)
            add_time(series, step, steps, time_ns - mpi_ns);
        else if (holder >= 0)
            add_time(&by_node[holder], step, steps, -time_ns);
    }
    end_step(whole, steps);
    for (size_t i = 0; i < timeline->nodes.count; i++)
        end_step(&by_node[i], steps);
}

bool growth_find(struct growth *growth, bool *grows, struct rank_timeline *timeline,
                 const struct thread *main_thread, const struct main_loop *loop)
{
    struct trace *trace = timeline->profile->trace;
    *growth = (struct growth){0};
    if (loop->starts.count < FEWEST_STEPS)
        return true;
    struct series whole = {0};
    struct series *by_node = calloc(timeline->nodes.count + 1, sizeof *by_node);
    struct steps measured = {0};
    if (!by_node || !weigh_steps(&measured, loop)) {
        free(by_node);
        return trace_out_of_memory(trace);
    }
    events_seek(&timeline->events, main_thread);
    read_steps(by_node, &whole, timeline, loop, &measured);
    free(measured.is_broken);
    struct own_code own = own_code_find(timeline->profile);
    double most_ns = 0;
    double steps = (double)loop->starts.count;
    for (size_t i = 0; i < timeline->nodes.count; i++) {
        const struct function_profile *function = rank_timeline_function(timeline, (int64_t)i);
        const struct series *series = &by_node[i];
        if (!rises_steadily(series))
            continue;
        grows[function->id] = true;
        most_ns = fmax(most_ns, grown_ns(series));
        /* Callees come after their callers. */
        if (grown_ns(series) < CALLEES_SHARE * most_ns ||
            (growth->function && own_code_defines(&own, growth->function) &&
             !own_code_defines(&own, function)))
            continue;
        /* Growth that only shortens a wait costs nothing. The last step was not measured. */
        *growth = (struct growth){.function = function,
                                  .first_s = series->quickest_ns[0] / 1e9,
                                  .last_s = quickest_at(series, PARTS) / 1e9,
                                  .saving_s = fmin(grown_ns(series), grown_ns(&whole)) *
                                              (steps + 1) / (steps - 1) / 1e9};
    }
    free(by_node);
    return !trace->failure.text[0];
}
