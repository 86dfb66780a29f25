#include "analysis/line_samples.h"

#include "common/map.h"

#include <math.h>

static bool read_nodes(struct line_samples *samples, const struct profile *profile,
                       const struct own_code *own)
{
    struct rows rows = {0};
    struct map is_own = {0}; /* 1 + that, by function */
    bool well = profile_read(profile, TABLE_NODES, samples->rank, &rows);
    for (size_t i = 0; i < rows.count && well; i++) {
        int64_t site = rows.numbers[NODES_site][i], parent = rows.numbers[NODES_parent][i];
        const struct function_profile *function =
            &profile->functions[rows.numbers[NODES_function][i]];
        uint64_t key = (uint64_t)function->id;
        well = map_get(&is_own, key) || map_put(&is_own, key, 1 + own_code_defines(own, function));
        struct sampled_node node = {
            function, site < 0 ? NULL : &profile->functions[site], parent,
            (double)(rows.numbers[NODES_inclusive_ns][i] - rows.numbers[NODES_mpi_ns][i]) / 1e9,
            map_get(&is_own, key) == 2 ? (int64_t)i
            : parent < 0               ? -1
                                       : samples->nodes.items[parent].owner};
        well = (well && ARRAY_PUSH(samples->nodes, node)) || trace_out_of_memory(profile->trace);
    }
    map_free(&is_own);
    rows_free(&rows);
    return well;
}

struct function_time {
    double recorded_s, sampled_s;
};

/* That of the program's function above a node, or else of `otherwise`, which may be NULL. */
static struct function_time *time_of(struct map *times, const struct line_samples *samples,
                                     int64_t node, const struct function_profile *otherwise)
{
    int64_t owner = node < 0 ? -1 : samples->nodes.items[node].owner;
    const struct function_profile *function =
        owner < 0 ? otherwise : samples->nodes.items[owner].function;
    return function ? map_find_or_make(times, (uint64_t)function->id, sizeof(struct function_time))
                    : NULL;
}

/* Far more time than samples would mean that sampling had stopped, so there is a limit. */
static void scale_to_recorded_times(struct line_samples *samples)
{
    const double largest_factor = 3;
    struct map times = {0};
    struct function_time *time;
    FOR_EACH (node, samples->nodes) {
        if (node->owner != node - samples->nodes.items)
            continue;
        if ((time = time_of(&times, samples, node->owner, NULL)))
            time->recorded_s += node->useful_s;
        if ((time = time_of(&times, samples, node->parent, NULL)))
            time->recorded_s -= node->useful_s;
    }
    FOR_EACH (sample, samples->list)
        if (line_sample_is_useful(sample) &&
            (time = time_of(&times, samples, sample->node, sample->function)))
            time->sampled_s += sample->time_s;
    FOR_EACH (sample, samples->list)
        if (line_sample_is_useful(sample) &&
            (time = time_of(&times, samples, sample->node, sample->function)) &&
            time->recorded_s > 0)
            sample->time_s *= fmin(time->recorded_s / time->sampled_s, largest_factor);
    map_free_with_blocks(&times);
}

static bool read_rows(struct trace *trace, int64_t rank, struct rows *rows, struct rows *threads)
{
    enum table_id table = TABLE_LINE_SAMPLES;
    int64_t functions = trace->rows[TABLE_FUNCTIONS];
    return trace_read_rank(trace, table, rank, rows) &&
           trace_read_rank(trace, TABLE_THREADS, rank, threads) &&
           trace_check_range(trace, table, rows, LINE_SAMPLES_thread, -1,
                             (int64_t)threads->count) &&
           trace_check_range(trace, table, rows, LINE_SAMPLES_node, -1,
                             trace_rank_rows(trace, TABLE_NODES, rank)) &&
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
    if (!trace_rank_rows(trace, TABLE_LINE_SAMPLES, rank))
        return true;
    struct rows rows = {0}, threads = {0};
    bool well = read_rows(trace, rank, &rows, &threads) &&
                (!with_nodes || read_nodes(samples, profile, own)) &&
                (!profile->region || region_visit(profile->region, rank));
    int64_t *const *column = rows.numbers, pid = profile->rank_rows.numbers[RANKS_pid][rank];
    for (size_t i = 0; i < rows.count && well; i++) {
        int64_t thread = column[LINE_SAMPLES_thread][i], native = column[LINE_SAMPLES_native][i],
                node = column[LINE_SAMPLES_node][i];
        if (profile->region && (node < 0 || (node = profile->region->node_by_row[node]) < 0))
            continue;
        struct line_sample sample = {&profile->functions[column[LINE_SAMPLES_function][i]],
                                     &profile->functions[column[LINE_SAMPLES_site][i]],
                                     native < 0 ? NULL : &profile->functions[native],
                                     thread,
                                     with_nodes ? node : -1,
                                     (enum sample_state)column[LINE_SAMPLES_state][i],
                                     thread >= 0 && threads.numbers[THREADS_main][thread],
                                     thread >= 0 && threads.numbers[THREADS_pid][thread] != pid,
                                     column[LINE_SAMPLES_samples][i],
                                     column[LINE_SAMPLES_first_ns][i],
                                     column[LINE_SAMPLES_last_ns][i],
                                     (double)column[LINE_SAMPLES_time_ns][i] / 1e9,
                                     column[LINE_SAMPLES_probe_ns][i]};
        /* The recorder guesses which package is the application, one stack at a time. */
        if (!python_path_module_part(sample.site->file) || own_code_has(own, sample.site))
            well = ARRAY_PUSH(samples->list, sample) || trace_out_of_memory(trace);
    }
    rows_free(&rows);
    rows_free(&threads);
    samples->list.count = well ? samples->list.count : 0;
    if (well && (profile->facts.mode & MODE_TRACE))
        scale_to_recorded_times(samples);
    return well;
}

void line_samples_free(struct line_samples *samples)
{
    free(samples->list.items);
    free(samples->nodes.items);
    *samples = (struct line_samples){0};
}
