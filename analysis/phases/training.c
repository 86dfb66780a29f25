#include "analysis/phases/training.h"

#include "analysis/lines/own_code.h"
#include "analysis/timeline/holes.h"
#include "analysis/timeline/optimizer_steps.h"
#include "analysis/totals/flops.h"

#include <fnmatch.h>
#include <math.h>

enum { FEWEST_STEPS = 3, MOST_EVENTS = 20000000 };
/* These factors apply to the median step. */
#define WARMING_FACTOR 1.5
#define SLOW_FACTOR 2.5
#define MOST_WARM_UP_SHARE 0.2

/*
 * A call is known by its Python function or, since filters may leave the function out, by its
 * range.
 */
static const struct {
    enum step_part part;
    const char *name;
    const char *file;
} markers[] = {
    {PART_DATA, "enumerate(DataLoader)#*", "*"},
    {PART_DATA, "*.__iter__", "*/torch/utils/data/dataloader.py"},
    {PART_DATA, "*.__next__", "*/torch/utils/data/dataloader.py"},
    {PART_FORWARD, "DistributedDataParallel.forward", "*"},
    {PART_FORWARD, "Module._*call_impl", "*/torch/nn/modules/module.py"},
    {PART_FORWARD, "OptimizedModule.__call__", "*/torch/_dynamo/*"},
    {PART_BACKWARD, "Tensor.backward", "*/torch/_tensor.py"},
    {PART_BACKWARD, "backward", "*/torch/autograd/__init__.py"},
    {PART_BACKWARD, "grad", "*/torch/autograd/__init__.py"},
    {PART_OPTIMIZER, "Optimizer.*", "*/torch/*"},
};

struct node {
    enum step_part part;
    bool has_workers;
    bool starts_workers;
    bool stops_workers;
    bool in_backward;
    bool reduces_gradients;
    bool holds_marker; /* it or one of its callees ends a step */
    int64_t owner;     /* the nearest node, itself or above, that is the program's own; or -1 */
    int64_t charged;   /* itself if it is the owner, or else the outermost call beneath the owner */
    double time_ns;
    double slow_ns;  /* of what is charged to it */
    double usual_ns; /* of what is charged to it */
    double long_ns;  /* in a thinned timeline: its own time in the calls that make steps slow */
};

struct reading {
    struct rank_timeline timeline;
    const struct thread *thread;
    struct node *nodes;
    ARRAY(int64_t) ends_ns;
    interval_set holes; /* a step that touches one is not measured */
    int64_t all_steps;  /* with the steps that the holes have taken */
    int64_t begun_ns;   /* the first step's start */
    double usual_ns;
    size_t step;
    int64_t optimizer_calls; /* of any class */
    int64_t reducing_passes; /* backward passes that reduced gradients */
    bool awaits_first_batch; /* of workers that have just been started */
    int64_t restarts;
    double first_batches_ns;
};

static enum step_part marked_part(const struct function_profile *function)
{
    for (size_t i = 0; i < COUNT_OF(markers) && strstr(function->file, "/torch/"); i++)
        if (fnmatch(markers[i].name, function->name, 0) == 0 &&
            fnmatch(markers[i].file, function->file, 0) == 0)
            return markers[i].part;
    return PART_OTHER;
}

/* The outermost mark counts, as where a dataset runs a module; but an optimizer may run a closure.
 */
static void classify(struct reading *reading, const enum step_part *marks,
                     const struct own_code *own)
{
    for (int64_t i = 0; i < (int64_t)reading->timeline.nodes.count; i++) {
        const struct function_profile *function = rank_timeline_function(&reading->timeline, i);
        int64_t above = reading->timeline.nodes.numbers[NODES_parent][i];
        struct node parent;
        if (above < 0)
            parent = (struct node){.part = PART_OTHER, .owner = -1};
        else
            parent = reading->nodes[above];
        bool inherits = parent.part < PART_COMMUNICATION || marks[function->id] == PART_OTHER,
             is_own = own_code_defines(own, function);
        struct node *node = &reading->nodes[i];
        int64_t charged = parent.charged;
        if (is_own || above < 0 || parent.owner == above)
            charged = i;
        int64_t owner = is_own ? i : parent.owner;
        enum step_part part = inherits ? parent.part : marks[function->id];
        *node = (struct node){
            .part = part,
            .has_workers =
                parent.has_workers || strstr(function->name, "#_MultiProcessingDataLoaderIter"),
            .starts_workers =
                parent.starts_workers ||
                strcmp(function->name, "_MultiProcessingDataLoaderIter.__init__") == 0,
            .stops_workers =
                parent.stops_workers ||
                strcmp(function->name, "_MultiProcessingDataLoaderIter._shutdown_workers") == 0,
            .in_backward = parent.in_backward || marks[function->id] == PART_BACKWARD,
            .owner = owner,
            .charged = charged};
        if (function_communicates(function)) {
            node->part = PART_COMMUNICATION;
            node->reduces_gradients = node->in_backward && strstr(function->name, "reduce");
        }
    }
}

static void find_marker_holders(struct reading *reading, const struct function_profile *marker)
{
    for (int64_t i = (int64_t)reading->timeline.nodes.count; i-- > 0;) {
        int64_t parent = reading->timeline.nodes.numbers[NODES_parent][i];
        reading->nodes[i].holds_marker |= rank_timeline_function(&reading->timeline, i) == marker;
        if (parent >= 0)
            reading->nodes[parent].holds_marker |= reading->nodes[i].holds_marker;
    }
}

static void join_ends(struct reading *reading, size_t group)
{
    reading->ends_ns.count /= group;
    for (size_t i = 0; i < reading->ends_ns.count; i++)
        reading->ends_ns.items[i] = reading->ends_ns.items[group * (i + 1) - 1];
}

static bool ends_backward_pass(const struct reading *reading, int64_t node)
{
    int64_t parent = reading->timeline.nodes.numbers[NODES_parent][node];
    return reading->nodes[node].in_backward && (parent < 0 || !reading->nodes[parent].in_backward);
}

static size_t count_calls(const struct reading *reading, const struct function_profile *function)
{
    int64_t *const *column = reading->timeline.nodes.numbers;
    size_t calls = 0;
    for (size_t i = 0; i < reading->timeline.nodes.count; i++)
        if (column[NODES_function][i] == function->id &&
            column[NODES_thread][i] == reading->thread->number)
            calls += (size_t)column[NODES_calls][i];
    return calls;
}

static bool read_ends(struct reading *reading, const struct function_profile *marker)
{
    struct rank_timeline *timeline = &reading->timeline;
    int64_t job_start_ns =
        timeline->profile->rank_rows.numbers[RANKS_span_start_ns][reading->thread->rank];
    reading->begun_ns = INT64_MAX;
    int64_t steps = optimizer_steps_count(timeline, reading->thread, marker);
    bool has_reduced = false;
    events_seek(&timeline->events, reading->thread);
    for (struct event event; events_next(&timeline->events, &event);) {
        has_reduced |= reading->nodes[event.node].reduces_gradients;
        if (has_reduced && ends_backward_pass(reading, event.node)) {
            reading->reducing_passes++;
            has_reduced = false;
        }
        if (function_steps_optimizer(rank_timeline_function(timeline, event.node)))
            reading->optimizer_calls += event.calls;
        enum step_part part = reading->nodes[event.node].part;
        if (!reading->ends_ns.count && part != PART_OTHER && part != PART_COMMUNICATION &&
            event.start_ns < reading->begun_ns && event.start_ns >= job_start_ns &&
            (part != PART_OPTIMIZER || rank_timeline_function(timeline, event.node) == marker))
            reading->begun_ns = event.start_ns;
        if (event.calls && rank_timeline_function(timeline, event.node) == marker &&
            event.end_ns > reading->begun_ns && !ARRAY_PUSH(reading->ends_ns, event.end_ns))
            return trace_out_of_memory(timeline->profile->trace);
    }
    if (!holes_read(&reading->holes, timeline->profile->trace, reading->thread))
        return false;
    size_t calls = reading->holes.count ? count_calls(reading, marker) : reading->ends_ns.count;
    size_t group = optimizer_steps_group(calls, steps);
    join_ends(reading, group);
    reading->all_steps = (int64_t)(calls / group);
    return !timeline->profile->trace->failure.text[0];
}

static int64_t step_start_ns(const struct reading *reading, size_t step)
{
    if (!step)
        return reading->begun_ns;
    return reading->ends_ns.items[step - 1];
}

static double step_ns(const struct reading *reading, size_t step)
{
    const int64_t *ends_ns = reading->ends_ns.items;
    return (double)ends_ns[step] - (double)step_start_ns(reading, step);
}

static bool is_measured(const struct reading *reading, size_t step)
{
    const int64_t *ends_ns = reading->ends_ns.items;
    struct interval interval = {step_start_ns(reading, step), ends_ns[step]};
    return !reading->holes.count || !interval_set_overlap_ns(&reading->holes, interval);
}

/* A sample of the steps cannot tell how many were slow, so read_long_calls counts those. */
static bool is_slow(const struct reading *reading, size_t step)
{
    return !reading->holes.count && step_ns(reading, step) > SLOW_FACTOR * reading->usual_ns;
}

/* In a thinned timeline, the sampled steps stand for all but the slow ones. */
static bool is_sampled(const struct reading *reading, size_t step)
{
    return !reading->holes.count || (is_measured(reading, step) &&
                                     step_ns(reading, step) <= SLOW_FACTOR * reading->usual_ns);
}

static int ascending(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

static bool find_usual_step(struct reading *reading)
{
    size_t count = 0;
    double *sorted = calloc(reading->ends_ns.count, sizeof *sorted);
    if (!sorted)
        return trace_out_of_memory(reading->timeline.profile->trace);
    for (size_t step = 1; step < reading->ends_ns.count; step++)
        if (is_measured(reading, step))
            sorted[count++] = step_ns(reading, step);
    qsort(sorted, count, sizeof *sorted, ascending);
    reading->usual_ns = count ? sorted[(count - 1) / 2] : INFINITY;
    free(sorted);
    return true;
}

/* Counts the first step, and the steps after it that are still slow. */
static int64_t count_warm_up(const struct reading *reading)
{
    size_t steps = 1;
    while ((double)(steps + 1) <= MOST_WARM_UP_SHARE * (double)reading->ends_ns.count &&
           step_ns(reading, steps) > WARMING_FACTOR * reading->usual_ns &&
           is_measured(reading, steps))
        steps++;
    return (int64_t)steps;
}

static void follow_restart(struct reading *reading, const struct node *node, int64_t time_ns)
{
    if (node->starts_workers) {
        reading->restarts += !reading->awaits_first_batch;
        reading->awaits_first_batch = true;
    } else if (node->stops_workers || (node->part != PART_DATA && node->part != PART_OTHER)) {
        reading->awaits_first_batch = false;
    } else if (reading->awaits_first_batch && node->has_workers) {
        reading->first_batches_ns += (double)time_ns;
    }
}

/* Workers that stay would still have to fetch each pass's first batch. */
static struct loader_restarts find_restarts(const struct reading *reading)
{
    int64_t *const *column = reading->timeline.nodes.numbers;
    struct loader_restarts restarts = {.count = reading->restarts};
    double fetches = 0;
    double fetching_ns = 0;
    for (int64_t i = 0; i < (int64_t)reading->timeline.nodes.count && restarts.count; i++) {
        const struct node *node = &reading->nodes[i];
        if (text_ends_with(rank_timeline_function(&reading->timeline, i)->name,
                           "DatasetFetcher.fetch")) {
            fetches += (double)column[NODES_calls][i];
            fetching_ns += (double)column[NODES_inclusive_ns][i];
        }
        if (node->starts_workers || node->stops_workers)
            restarts.time_s += node->time_ns / 1e9;
        if (node->stops_workers && node->has_workers)
            restarts.starved_s += node->time_ns / 1e9;
    }
    double fetch_ns = fetching_ns / fmax(fetches, 1);
    double starting_s =
        fmax(reading->first_batches_ns - (double)restarts.count * fetch_ns, 0) / 1e9;
    restarts.time_s += starting_s;
    restarts.starved_s += starting_s;
    return restarts;
}

static void add_segment(void *context, int64_t index, int64_t start_ns, int64_t end_ns)
{
    struct reading *reading = context;
    struct node *node = &reading->nodes[index];
    struct node *charged = &reading->nodes[node->charged];
    while (reading->step + 1 < reading->ends_ns.count &&
           reading->ends_ns.items[reading->step] <= start_ns)
        reading->step++;
    if (!is_sampled(reading, reading->step))
        return;
    node->time_ns += (double)(end_ns - start_ns);
    follow_restart(reading, node, end_ns - start_ns);
    if (node->part == PART_COMMUNICATION)
        return;
    if (is_slow(reading, reading->step))
        charged->slow_ns += (double)(end_ns - start_ns);
    else
        charged->usual_ns += (double)(end_ns - start_ns);
}

/* Charges each long call's time, without that of its long callees, and counts the outermost. */
static void read_long_calls(struct reading *reading, struct slow_steps *slow, struct interval steps)
{
    const int64_t *parents = reading->timeline.nodes.numbers[NODES_parent];
    events_seek(&reading->timeline.events, reading->thread);
    for (struct event event; events_next(&reading->timeline.events, &event);) {
        struct node *node = &reading->nodes[event.node];
        double ns = (double)(event.end_ns - event.start_ns);
        if (ns < SLOW_FACTOR * reading->usual_ns || event.start_ns < steps.from_ns ||
            event.end_ns > steps.to_ns || node->holds_marker)
            continue;
        node->long_ns += ns;
        if (node->part != PART_COMMUNICATION)
            reading->nodes[node->charged].slow_ns += ns;
        int64_t parent = parents[event.node];
        if (parent >= 0 && !reading->nodes[parent].holds_marker) {
            reading->nodes[parent].long_ns -= ns;
            reading->nodes[reading->nodes[parent].charged].slow_ns -= ns;
            continue;
        }
        double before =
            (double)(event.start_ns - steps.from_ns) / (double)(steps.to_ns - steps.from_ns);
        if (!slow->count)
            slow->first = 1 + (int64_t)(before * (double)reading->all_steps);
        slow->count++;
        slow->longest_s = fmax(slow->longest_s, ns / 1e9);
    }
}

static struct slow_steps find_slow_steps(struct reading *reading, size_t first_step,
                                         struct interval steps)
{
    struct slow_steps slow = {.usual_s = reading->usual_ns / 1e9};
    if (reading->holes.count)
        read_long_calls(reading, &slow, steps);
    for (size_t step = first_step; step < reading->ends_ns.count; step++) {
        if (!is_slow(reading, step))
            continue;
        if (!slow.count)
            slow.first = (int64_t)step + 1;
        slow.count++;
        slow.longest_s = fmax(slow.longest_s, step_ns(reading, step) / 1e9);
    }
    double share = (double)slow.count /
                   fmax((double)(reading->ends_ns.count - first_step) - (double)slow.count, 1);
    for (int64_t i = 0; i < (int64_t)reading->timeline.nodes.count; i++) {
        const struct node *node = &reading->nodes[i];
        double excess_s = (node->slow_ns - share * node->usual_ns) / 1e9;
        /* A call that takes most of every step is the one that a busy machine slows, too. */
        if (node->owner < 0 || excess_s <= slow.excess_s ||
            node->slow_ns < 2 * SLOW_FACTOR * share * node->usual_ns)
            continue;
        slow.excess_s = excess_s;
        slow.node = i;
        slow.function = rank_timeline_function(&reading->timeline, node->owner);
        slow.library = node->owner == i ? NULL : rank_timeline_function(&reading->timeline, i);
    }
    return slow;
}

/* The first start lies in the warm-up. What the first batches cost is not known. */
static void count_restarts_by_totals(struct reading *reading)
{
    int64_t *const *column = reading->timeline.nodes.numbers;
    int64_t starts = 0;
    for (size_t i = 0; i < reading->timeline.nodes.count; i++) {
        int64_t parent = column[NODES_parent][i];
        if (reading->nodes[i].starts_workers &&
            !(parent >= 0 && reading->nodes[parent].starts_workers))
            starts += column[NODES_calls][i];
    }
    reading->restarts = MAX(starts - 1, 0);
    reading->first_batches_ns = 0;
    for (size_t i = 0; i < reading->timeline.nodes.count && starts; i++)
        if (reading->nodes[i].starts_workers || reading->nodes[i].stops_workers)
            reading->nodes[i].time_ns =
                (double)column[NODES_exclusive_ns][i] * (double)reading->restarts / (double)starts;
}

/* Lets the measured steps stand for all. Returns false if they are too few for that. */
static bool scale_to_all_steps(struct reading *reading, size_t first_step, struct interval interval)
{
    double measured_ns = 0;
    size_t measured = 0;
    for (size_t step = first_step; step < reading->ends_ns.count; step++) {
        if (is_sampled(reading, step)) {
            measured_ns += step_ns(reading, step);
            measured++;
        }
    }
    if (measured < FEWEST_STEPS || !(measured_ns > 0))
        return false;
    double others_ns = (double)(interval.to_ns - interval.from_ns);
    for (size_t i = 0; i < reading->timeline.nodes.count; i++)
        others_ns -= reading->nodes[i].long_ns;
    for (size_t i = 0; i < reading->timeline.nodes.count; i++) {
        struct node *node = &reading->nodes[i];
        node->time_ns = node->time_ns * others_ns / measured_ns + node->long_ns;
    }
    count_restarts_by_totals(reading);
    return true;
}

static bool add_up(struct rank_training *sums, struct reading *reading, size_t first_step)
{
    const int64_t *ends_ns = reading->ends_ns.items;
    struct interval interval = {ends_ns[first_step - 1], ends_ns[reading->ends_ns.count - 1]};
    reading->step = first_step;
    if (!segments_walk(&reading->timeline, reading->thread, interval,
                       (struct segment_visitor){reading, add_segment}))
        return false;
    struct slow_steps slow = find_slow_steps(reading, first_step, interval);
    if (reading->holes.count && !scale_to_all_steps(reading, first_step, interval))
        return true;
    sums->steps = reading->all_steps - (int64_t)first_step;
    sums->warm_up_s = (double)(interval.from_ns - reading->begun_ns) / 1e9;
    sums->all_s = (double)(interval.to_ns - interval.from_ns) / 1e9;
    sums->parts_s[PART_OTHER] = sums->all_s;
    int64_t *const *column = reading->timeline.nodes.numbers;
    double longest_ns = 0;
    for (int64_t i = 0; i < (int64_t)reading->timeline.nodes.count; i++) {
        const struct node *node = &reading->nodes[i];
        sums->parts_s[node->part] += node->time_ns / 1e9;
        sums->parts_s[PART_OTHER] -= node->time_ns / 1e9;
        if (node->has_workers && node->part == PART_DATA)
            sums->starved_s += node->time_ns / 1e9;
        if (node->part != PART_COMMUNICATION)
            continue;
        if (node->reduces_gradients)
            sums->accumulation.blocked_s += node->time_ns / 1e9;
        double bytes = column[NODES_bytes][i] < 0 ? NAN : (double)column[NODES_bytes][i];
        sums->bytes += bytes / (double)reading->all_steps;
        if (node->time_ns > longest_ns) {
            longest_ns = node->time_ns;
            sums->call = rank_timeline_function(&reading->timeline, i);
            if (column[NODES_site][i] < 0)
                sums->site = NULL;
            else
                sums->site = &reading->timeline.profile->functions[column[NODES_site][i]];
        }
    }
    sums->accumulation.passes = (double)reading->reducing_passes / (double)reading->optimizer_calls;
    sums->restarts = find_restarts(reading);
    sums->slow = slow;
    return true;
}

struct search {
    struct training *training;
    const struct profile *profile;
    const struct function_profile *marker;
    enum step_part *marks; /* by function */
    struct own_code own;
};

static bool read_steps(struct reading *reading, const struct search *search, size_t position)
{
    struct training *training = search->training;
    FOR_EACH (thread, reading->timeline.threads) {
        if (thread->is_main)
            reading->thread = thread;
    }
    if (!reading->thread)
        return true;
    reading->nodes = calloc(reading->timeline.nodes.count + 1, sizeof *reading->nodes);
    if (!reading->nodes)
        return trace_out_of_memory(search->profile->trace);
    classify(reading, search->marks, &search->own);
    find_marker_holders(reading, search->marker);
    if (!read_ends(reading, search->marker))
        return false;
    if (reading->ends_ns.count < FEWEST_STEPS ||
        (int64_t)reading->ends_ns.count <= training->warm_up_steps)
        return true;
    if (!find_usual_step(reading))
        return false;
    struct rank_training *sums = &training->by_rank[position];
    if (!training->steps)
        training->warm_up_steps = count_warm_up(reading);
    if (!add_up(sums, reading, (size_t)training->warm_up_steps))
        return false;
    if (!training->steps)
        training->steps = sums->steps;
    if (!training->steps)
        training->warm_up_steps = 0;
    training->is_thinned |= reading->holes.count > 0;
    return true;
}

/* In a large trace, only every so many ranks are looked at, and the slowest. */
static bool read_ranks(const struct search *search)
{
    const struct profile *profile = search->profile;
    size_t stride = (size_t)(profile->trace->rows[TABLE_TIMELINE] / MOST_EVENTS) + 1;
    size_t seen = 0;
    bool well = true;
    FOR_EACH (rank, profile->ranks) {
        if (!well || rank->timeline_events <= 0 || rank->paused_s > 0)
            continue;
        bool is_chosen = seen % stride == 0 || rank == profile->slowest;
        seen++;
        if (!is_chosen)
            continue;
        struct reading reading = {0};
        well = rank_timeline_open(&reading.timeline, profile, rank->rank) &&
               read_steps(&reading, search, (size_t)(rank - profile->ranks.items));
        rank_timeline_close(&reading.timeline);
        free(reading.nodes);
        free(reading.ends_ns.items);
        free(reading.holes.items);
    }
    return well;
}

bool training_find(struct training *training, const struct profile *profile)
{
    *training = (struct training){0};
    struct search search = {
        .training = training, .profile = profile, .marker = optimizer_steps_marker(profile)};
    if (!search.marker || profile->region || !flops_have_real_times(profile))
        return true;
    search.own = own_code_find(profile);
    search.marks = calloc(profile->function_rows.count, sizeof *search.marks);
    training->by_rank = calloc(profile->ranks.count, sizeof *training->by_rank);
    for (size_t i = 0; search.marks && i < profile->function_rows.count; i++)
        search.marks[i] = marked_part(&profile->functions[i]);
    bool well;
    if (search.marks && training->by_rank)
        well = read_ranks(&search);
    else
        well = trace_out_of_memory(profile->trace);
    free(search.marks);
    if (!training->steps) {
        free(training->by_rank);
        training->by_rank = NULL;
    }
    return well;
}
