#include "analysis/lines/line_samples.h"

#include "common/map.h"

#include <math.h>
#include <sys/param.h>

enum { BRIEF_CALL_NS = 50000, MANY_CALLS = 1000 };

static bool read_nodes(struct line_samples *samples, const struct profile *profile,
                       const struct own_code *own, struct rows *read)
{
    struct map is_own = {0}; /* by function: 2 if it is the program's own, and 1 if not */
    bool well = profile_read(profile, TABLE_NODES, samples->rank, read);
    const struct rows rows = *read;
    for (size_t i = 0; i < rows.count && well; i++) {
        int64_t site = rows.numbers[NODES_site][i];
        int64_t parent = rows.numbers[NODES_parent][i];
        const struct function_profile *function =
            &profile->functions[rows.numbers[NODES_function][i]];
        uint64_t key = (uint64_t)function->id;
        well = map_get(&is_own, key) || map_put(&is_own, key, 1 + own_code_defines(own, function));
        int64_t calls = rows.numbers[NODES_calls][i];
        const struct function_profile *line = NULL;
        if (site >= 0)
            line = &profile->functions[site];
        int64_t owner = -1;
        if (map_get(&is_own, key) == 2)
            owner = (int64_t)i;
        else if (parent >= 0)
            owner = samples->nodes.items[parent].owner;
        struct sampled_node node = {
            .function = function,
            .site = line,
            .parent = parent,
            .useful_s =
                (double)(rows.numbers[NODES_inclusive_ns][i] - rows.numbers[NODES_mpi_ns][i]) / 1e9,
            .owner = owner,
            .is_brief_communication = function_communicates(function) && parent >= 0 &&
                                      calls >= MANY_CALLS &&
                                      rows.numbers[NODES_inclusive_ns][i] / calls < BRIEF_CALL_NS};
        well = (well && ARRAY_PUSH(samples->nodes, node)) || trace_out_of_memory(profile->trace);
    }
    map_free(&is_own);
    return well;
}

static void drop_gil_waits(struct line_samples *samples)
{
    struct sampled_node *nodes = samples->nodes.items;
    FOR_EACH (wait, samples->nodes) {
        if (wait->function->kind != FUNCTION_GIL)
            continue;
        for (int64_t node = wait->parent; node >= 0; node = nodes[node].parent)
            nodes[node].useful_s -= wait->useful_s;
        wait->useful_s = 0;
    }
}

struct function_time {
    double recorded_s;
    double sampled_s;
    double in_brief_calls_s;
    bool runs_on_main_thread;
};

/*
 * Returns the times of the program's function above a node, or else those of `otherwise`, which may
 * be NULL.
 */
static struct function_time *time_of(struct map *times, const struct line_samples *samples,
                                     int64_t node, const struct function_profile *otherwise)
{
    int64_t owner = -1;
    if (node >= 0)
        owner = samples->nodes.items[node].owner;
    const struct function_profile *function;
    if (owner < 0)
        function = otherwise;
    else
        function = samples->nodes.items[owner].function;
    if (!function)
        return NULL;
    return map_find_or_make(times, (uint64_t)function->id, sizeof(struct function_time));
}

/* Far more time than samples would mean that sampling had stopped, so there is a limit. */
#define LARGEST_FACTOR 3

static struct function_time *time_around_brief_call(struct map *times,
                                                    const struct line_samples *samples,
                                                    const struct line_sample *sample)
{
    if (sample->state != SAMPLE_COMMUNICATING || sample->node < 0)
        return NULL;
    if (!samples->nodes.items[sample->node].is_brief_communication)
        return NULL;
    return time_of(times, samples, sample->node, sample->function);
}

/*
 * Where all cores are busy, the sampler takes another rank's core, and within microseconds the
 * sampler's own rank is waiting for that rank. The work between brief calls is then never seen, so
 * the calls' lines get its time.
 */
static bool add_unseen_work(struct line_samples *samples, struct map *times)
{
    struct function_time *time;
    FOR_EACH (sample, samples->list) {
        time = time_around_brief_call(times, samples, sample);
        if (time)
            time->in_brief_calls_s += sample->time_s;
    }
    for (size_t i = 0, count = samples->list.count; i < count; i++) {
        struct line_sample work = samples->list.items[i];
        time = time_around_brief_call(times, samples, &work);
        if (!time)
            continue;
        double unseen_s = time->recorded_s - LARGEST_FACTOR * time->sampled_s;
        if (unseen_s <= 0)
            continue;
        work.state = SAMPLE_RUNNING;
        work.node = samples->nodes.items[work.node].parent;
        work.time_s *= fmin(unseen_s / time->in_brief_calls_s, 1);
        work.samples = 0;
        if (!ARRAY_PUSH(samples->list, work))
            return false;
    }
    return true;
}

/* The lines that ran while there was no sampler are unknown, and may have taken the most time. */
static void drop_partly_sampled_functions(struct line_samples *samples, struct map *times)
{
    const double least_sampled_share = 0.75;
    size_t kept = 0;
    FOR_EACH (sample, samples->list) {
        const struct function_time *time = time_of(times, samples, sample->node, sample->function);
        if (!time || time->sampled_s >= least_sampled_share * time->recorded_s)
            samples->list.items[kept++] = *sample;
    }
    samples->list.count = kept;
}

/* A forked child still has its parent's frames, but its time is not recorded as theirs. */
static struct function_time *time_of_useful(struct map *times, const struct line_samples *samples,
                                            const struct line_sample *sample)
{
    if (!line_sample_is_useful(sample))
        return NULL;
    struct function_time *time = time_of(times, samples, sample->node, sample->function);
    bool has_owner = sample->node >= 0 && samples->nodes.items[sample->node].owner >= 0;
    if (time && time->runs_on_main_thread && sample->in_child && !has_owner)
        return NULL;
    return time;
}

static bool scale_to_recorded_times(struct line_samples *samples, bool misses_samples)
{
    struct map times = {0};
    struct function_time *time;
    FOR_EACH (node, samples->nodes) {
        if (node->owner != node - samples->nodes.items)
            continue;
        time = time_of(&times, samples, node->owner, NULL);
        if (time)
            time->recorded_s += node->useful_s;
        time = time_of(&times, samples, node->parent, NULL);
        if (time)
            time->recorded_s -= node->useful_s;
    }
    FOR_EACH (sample, samples->list) {
        if (!sample->on_main_thread)
            continue;
        time = time_of_useful(&times, samples, sample);
        if (time)
            time->runs_on_main_thread = true;
    }
    FOR_EACH (sample, samples->list) {
        time = time_of_useful(&times, samples, sample);
        if (time)
            time->sampled_s += sample->time_s;
    }
    if (misses_samples)
        drop_partly_sampled_functions(samples, &times);
    FOR_EACH (sample, samples->list) {
        time = time_of_useful(&times, samples, sample);
        if (time && time->recorded_s > 0)
            sample->time_s *= fmin(time->recorded_s / time->sampled_s, LARGEST_FACTOR);
    }
    bool well = add_unseen_work(samples, &times);
    map_free_with_blocks(&times);
    return well;
}

/*
 * Takes the time that a device's work explains out of the calls that waited. Returns when those
 * calls ran.
 */
static struct interval drop_device_waits(struct line_samples *samples, const struct rows *rows)
{
    struct sampled_node *nodes = samples->nodes.items;
    struct interval when = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < samples->nodes.count; i++)
        for (int64_t node = nodes[i].parent;
             node >= 0 && function_is_awaited_work(nodes[i].function); node = nodes[node].parent)
            nodes[node].useful_s -= nodes[i].useful_s;
    FOR_EACH (sample, samples->list) {
        enum function_kind kind = FUNCTION_PYTHON;
        if (sample->node >= 0)
            kind = nodes[sample->node].function->kind;
        if (kind != FUNCTION_DEVICE_WAIT && kind != FUNCTION_GPU_CALL)
            continue;
        sample->time_s *= (double)rows->numbers[NODES_exclusive_ns][sample->node] /
                          ((double)rows->numbers[NODES_inclusive_ns][sample->node] + 1);
        when = (struct interval){MIN(when.from_ns, sample->first_ns),
                                 MAX(when.to_ns, sample->last_ns)};
    }
    return when;
}

static bool add_launching_lines(struct line_samples *samples, const struct rows *rows,
                                struct interval when)
{
    const struct sampled_node *nodes = samples->nodes.items;
    const int64_t *origins = rows->numbers[NODES_origin];
    for (size_t i = 0; i < samples->nodes.count; i++) {
        int64_t work = -1;
        if (function_is_awaited_work(nodes[i].function))
            work = origins[i];
        int64_t launcher = work < 0 ? -1 : origins[work];
        if (launcher < 0 || nodes[launcher].owner < 0 || !nodes[i].site)
            continue;
        struct line_sample sample = {.function = nodes[nodes[launcher].owner].function,
                                     .site = nodes[i].site,
                                     .native = nodes[work].function,
                                     .thread = rows->numbers[NODES_thread][i],
                                     .node = launcher,
                                     .on_main_thread = true,
                                     .first_ns = when.from_ns,
                                     .last_ns = when.to_ns,
                                     .time_s = nodes[i].useful_s};
        if (!ARRAY_PUSH(samples->list, sample))
            return false;
    }
    return true;
}

static bool read_rows(struct trace *trace, int64_t rank, struct rows *rows, struct rows *threads)
{
    enum table_id table = TABLE_LINE_SAMPLES;
    int64_t functions = trace->rows[TABLE_FUNCTIONS];
    if (!trace_read_rank(trace, table, rank, rows) ||
        !trace_read_rank(trace, TABLE_THREADS, rank, threads))
        return false;
    int64_t nodes = trace_rank_rows(trace, TABLE_NODES, rank);
    return trace_check_range(trace, table, rows, LINE_SAMPLES_thread, -1,
                             (int64_t)threads->count) &&
           trace_check_range(trace, table, rows, LINE_SAMPLES_node, -1, nodes) &&
           trace_check_range(trace, table, rows, LINE_SAMPLES_function, 0, functions) &&
           trace_check_range(trace, table, rows, LINE_SAMPLES_site, 0, functions) &&
           trace_check_range(trace, table, rows, LINE_SAMPLES_native, -1, functions) &&
           trace_check_range(trace, table, rows, LINE_SAMPLES_samples, 0, INT64_C(1) << 40) &&
           trace_check_range(trace, table, rows, LINE_SAMPLES_time_ns, 0, INT64_C(1) << 56);
}

bool line_samples_read(struct line_samples *samples, const struct profile *profile,
                       const struct own_code *own, int64_t rank, bool with_nodes)
{
    struct trace *trace = profile->trace;
    samples->rank = rank;
    samples->list.count = samples->nodes.count = 0;
    if (!trace_rank_rows(trace, TABLE_LINE_SAMPLES, rank) && !profile->uses_gpu)
        return true;
    struct rows rows = {0};
    struct rows threads = {0};
    struct rows nodes = {0};
    bool well = read_rows(trace, rank, &rows, &threads) &&
                (!with_nodes || read_nodes(samples, profile, own, &nodes)) &&
                (!profile->region || region_visit(profile->region, rank));
    int64_t *const *column = rows.numbers;
    int64_t pid = profile->rank_rows.numbers[RANKS_pid][rank];
    for (size_t i = 0; i < rows.count && well; i++) {
        int64_t thread = column[LINE_SAMPLES_thread][i];
        int64_t native = column[LINE_SAMPLES_native][i];
        int64_t node = column[LINE_SAMPLES_node][i];
        if (profile->region && node >= 0)
            node = profile->region->node_by_row[node];
        if (profile->region && node < 0)
            continue;
        if (!with_nodes)
            node = -1;
        struct line_sample sample = {
            .function = &profile->functions[column[LINE_SAMPLES_function][i]],
            .site = &profile->functions[column[LINE_SAMPLES_site][i]],
            .native = native < 0 ? NULL : &profile->functions[native],
            .thread = thread,
            .node = node,
            .state = (enum sample_state)column[LINE_SAMPLES_state][i],
            .on_main_thread = thread >= 0 && threads.numbers[THREADS_main][thread],
            .in_child = thread >= 0 && threads.numbers[THREADS_pid][thread] != pid,
            .samples = column[LINE_SAMPLES_samples][i],
            .first_ns = column[LINE_SAMPLES_first_ns][i],
            .last_ns = column[LINE_SAMPLES_last_ns][i],
            .time_s = (double)column[LINE_SAMPLES_time_ns][i] / 1e9,
            .probe_ns = column[LINE_SAMPLES_probe_ns][i],
            .in_fault = column[LINE_SAMPLES_in_fault][i] != 0,
            .holds_gil = column[LINE_SAMPLES_holds_gil][i] != 0};
        /* The recorder guesses which package is the application, one stack at a time. */
        if (!python_path_module_part(sample.site->file) || own_code_has(own, sample.site))
            well = ARRAY_PUSH(samples->list, sample) || trace_out_of_memory(trace);
    }
    rows_free(&rows);
    rows_free(&threads);
    if (!well)
        samples->list.count = 0;
    drop_gil_waits(samples);
    bool has_waits = well && profile->uses_gpu && nodes.count;
    struct interval waiting = INTERVAL_ALL;
    if (has_waits)
        waiting = drop_device_waits(samples, &nodes);
    bool misses_samples =
        profile->rank_rows.numbers[RANKS_shortfalls][rank] & SHORTFALL_SAMPLES_MISSING;
    if (well && (profile->facts.mode & MODE_TRACE))
        well = scale_to_recorded_times(samples, misses_samples) || trace_out_of_memory(trace);
    if (waiting.from_ns > waiting.to_ns)
        waiting = (struct interval){profile->rank_rows.numbers[RANKS_start_ns][rank],
                                    profile->rank_rows.numbers[RANKS_end_ns][rank]};
    if (has_waits && well)
        well = add_launching_lines(samples, &nodes, waiting) || trace_out_of_memory(trace);
    rows_free(&nodes);
    return well;
}

double line_sample_share_within(const struct line_sample *sample, struct interval interval)
{
    double first = (double)sample->first_ns;
    double last = fmax((double)sample->last_ns, first + 1);
    double overlap = fmin(last, (double)interval.to_ns) - fmax(first, (double)interval.from_ns);
    return fmax(overlap, 0) / fmax(last - first, 1);
}

void line_samples_free(struct line_samples *samples)
{
    free(samples->list.items);
    free(samples->nodes.items);
    *samples = (struct line_samples){0};
}
