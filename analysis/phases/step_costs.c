#include "analysis/phases/step_costs.h"

#include "analysis/lines/line_times.h"
#include "common/map.h"

#include <math.h>

enum { FEWEST_PROBES = 10 };

static double length_s(struct interval interval)
{
    return (double)(interval.to_ns - interval.from_ns) / 1e9;
}

static struct interval part_of(struct interval after, int part)
{
    int64_t length_ns = (after.to_ns - after.from_ns) / STEP_COST_PARTS;
    return (struct interval){after.from_ns + part * length_ns,
                             after.from_ns + (part + 1) * length_ns};
}

/* Returns a row's time within an interval, for each step of that length. */
static double per_step_s(const struct line_sample *row, struct interval interval, double step_s)
{
    return row->time_s * line_sample_share_within(row, interval) / length_s(interval) * step_s;
}

static void add_row(struct step_cost *cost, const struct line_sample *row,
                    const struct step_change *change)
{
    double after_s = per_step_s(row, change->after, change->after_s);
    cost->before_s += per_step_s(row, change->before, change->before_s);
    cost->after_s += after_s;
    if (row->state == SAMPLE_ASLEEP)
        cost->asleep_after_s += after_s;
    for (int part = 0; part < STEP_COST_PARTS; part++)
        cost->parts_s[part] += per_step_s(row, part_of(change->after, part), change->after_s);
}

static bool add_lines(struct step_costs *costs, const struct line_samples *times,
                      const struct step_change *change)
{
    struct map places = {0}; /* maps a line to its index + 1 */
    bool well = true;
    FOR_EACH (row, times->list) {
        if (!row->on_main_thread || !line_sample_is_useful(row))
            continue;
        uint64_t key = (uint64_t)row->site->id;
        if (!map_get(&places, key)) {
            well = ARRAY_PUSH(costs->lines,
                              (struct step_cost){.function = row->function, .site = row->site}) &&
                   map_put(&places, key, costs->lines.count);
            if (!well)
                break;
        }
        add_row(&costs->lines.items[map_get(&places, key) - 1], row, change);
        add_row(&costs->useful, row, change);
        if (sample_state_is_running(row->state))
            add_row(&costs->running, row, change);
    }
    map_free(&places);
    return well;
}

static void count_samples(struct step_costs *costs, const struct line_samples *samples,
                          const struct step_change *change)
{
    FOR_EACH (row, samples->list) {
        if (!row->on_main_thread || row->state == SAMPLE_IN_CALLEE)
            continue;
        costs->samples_before +=
            (double)row->samples * line_sample_share_within(row, change->before);
        costs->samples_after += (double)row->samples * line_sample_share_within(row, change->after);
    }
}

static void sum_machine(const struct rows *rows, struct interval interval,
                        double sums[MACHINE_MEASURES])
{
    int64_t *const *column = rows->numbers;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t measure = (uint64_t)column[MACHINE_TIMES_measure][i];
        struct line_sample cell = {.first_ns = column[MACHINE_TIMES_first_ns][i],
                                   .last_ns = column[MACHINE_TIMES_last_ns][i]};
        if (measure < MACHINE_MEASURES)
            sums[measure] +=
                (double)column[MACHINE_TIMES_amount][i] * line_sample_share_within(&cell, interval);
    }
}

static bool measure_machine(struct step_costs *costs, struct trace *trace,
                            const struct step_change *change)
{
    struct rows rows = {0};
    double before[MACHINE_MEASURES] = {0};
    double after[MACHINE_MEASURES] = {0};
    bool well = !trace_rank_rows(trace, TABLE_MACHINE_TIMES, costs->rank) ||
                trace_read_rank(trace, TABLE_MACHINE_TIMES, costs->rank, &rows);
    sum_machine(&rows, change->before, before);
    sum_machine(&rows, change->after, after);
    rows_free(&rows);
    double before_s = before[MACHINE_QUEUED] / 1e9 / length_s(change->before) * change->before_s;
    double after_s = after[MACHINE_QUEUED] / 1e9 / length_s(change->after) * change->after_s;
    costs->further_queued_s = fmax(after_s - before_s, 0);
    if (fmin(before[MACHINE_PROBES], after[MACHINE_PROBES]) >= FEWEST_PROBES &&
        before[MACHINE_PROBING] > 0)
        costs->probe_ratio = (after[MACHINE_PROBING] / after[MACHINE_PROBES]) /
                             (before[MACHINE_PROBING] / before[MACHINE_PROBES]);
    return well;
}

bool step_costs_sample(struct step_costs *costs, const struct profile *profile,
                       const struct own_code *own, int64_t rank, const struct step_change *change)
{
    *costs = (struct step_costs){.rank = rank, .probe_ratio = 1};
    struct line_samples samples = {0};
    bool well = line_samples_read(&samples, profile, own, rank, false);
    count_samples(costs, &samples, change);
    well = well && line_times_read(&samples, profile, own, rank) &&
           (add_lines(costs, &samples, change) || trace_out_of_memory(profile->trace)) &&
           measure_machine(costs, profile->trace, change);
    line_samples_free(&samples);
    return well;
}

struct timing {
    struct step_costs *costs;
    const struct step_change *change;
    size_t *places;       /* by node: the index + 1 of its function's cost, or 0 */
    struct step_cost all; /* the time that the timeline covers */
};

static void add_segment(void *context, int64_t node, int64_t start_ns, int64_t end_ns)
{
    struct timing *timing = context;
    struct line_sample row = {
        .first_ns = start_ns, .last_ns = end_ns, .time_s = (double)(end_ns - start_ns) / 1e9};
    add_row(&timing->all, &row, timing->change);
    if (timing->places[node])
        add_row(&timing->costs->functions.items[timing->places[node] - 1], &row, timing->change);
}

static bool place_nodes(struct timing *timing, const struct rank_timeline *timeline,
                        const struct own_code *own)
{
    struct map places = {0};
    bool well = true;
    for (size_t i = 0; i < timeline->nodes.count && well; i++) {
        const struct function_profile *function = rank_timeline_function(timeline, (int64_t)i);
        int64_t parent = timeline->nodes.numbers[NODES_parent][i];
        uint64_t key = (uint64_t)function->id;
        if (!own_code_defines(own, function)) {
            if (parent >= 0 && !function_communicates(function))
                timing->places[i] = timing->places[parent];
            continue;
        }
        if (!map_get(&places, key))
            well = ARRAY_PUSH(timing->costs->functions, (struct step_cost){.function = function}) &&
                   map_put(&places, key, timing->costs->functions.count);
        timing->places[i] = map_get(&places, key);
    }
    map_free(&places);
    return well;
}

/* The stretches of a thinned timeline stand for its holes. */
static void scale_to_whole_steps(const struct timing *timing)
{
    const struct step_cost *all = &timing->all;
    FOR_EACH (cost, timing->costs->functions) {
        cost->before_s *= timing->change->before_s / all->before_s;
        cost->after_s *= timing->change->after_s / all->after_s;
        for (int part = 0; part < STEP_COST_PARTS; part++)
            cost->parts_s[part] *= timing->change->after_s / all->parts_s[part];
        timing->costs->timed.before_s += cost->before_s;
        timing->costs->timed.after_s += cost->after_s;
    }
}

/* Only samples tell a sleep from work. */
static void estimate_sleep(struct step_cost *function, const struct step_costs *costs)
{
    double sampled_s = 0;
    double asleep_s = 0;
    FOR_EACH (line, costs->lines) {
        if (line->function == function->function) {
            sampled_s += line->after_s;
            asleep_s += line->asleep_after_s;
        }
    }
    if (sampled_s > 0)
        function->asleep_after_s = function->after_s * asleep_s / sampled_s;
}

bool step_costs_time_functions(struct step_costs *costs, const struct profile *profile,
                               const struct own_code *own, const struct step_change *change)
{
    struct rank_timeline timeline;
    struct timing timing = {.costs = costs, .change = change};
    bool well = rank_timeline_open(&timeline, profile, costs->rank);
    timing.places = calloc(timeline.nodes.count + 1, sizeof *timing.places);
    well = well && ((timing.places && place_nodes(&timing, &timeline, own)) ||
                    trace_out_of_memory(profile->trace));
    struct interval both = {change->before.from_ns, change->after.to_ns};
    FOR_EACH (thread, timeline.threads)
        if (well && thread->is_main)
            well = segments_walk(
                &timeline, thread, both,
                (struct segment_visitor){.context = &timing, .on_segment = add_segment});
    if (timing.all.before_s > 0 && timing.all.after_s > 0)
        scale_to_whole_steps(&timing);
    else
        costs->functions.count = 0;
    FOR_EACH (function, costs->functions)
        estimate_sleep(function, costs);
    free(timing.places);
    rank_timeline_close(&timeline);
    return well;
}

void step_costs_free(struct step_costs *costs)
{
    free(costs->lines.items);
    free(costs->functions.items);
    *costs = (struct step_costs){0};
}
