#include "analysis/phases/start_up.h"

#include "analysis/lines/own_code.h"

#include <math.h>

#define LARGEST_SHARE_WITHIN 0.1
#define WHOLE_RUN_SHARE 0.9
#define CALLEES_SHARE 0.6

/* Useful time is the main thread's, so other threads' work has none and yet is not start-up. */
static void clear_workers(const struct profile *profile, int64_t rank, bool *is_start_up)
{
    struct rows nodes = {0};
    int64_t main_thread = profile_main_thread(profile, rank);
    trace_read_nodes(profile->trace, rank, &nodes);
    for (size_t i = 0; i < nodes.count; i++)
        is_start_up[nodes.numbers[NODES_function][i]] &=
            nodes.numbers[NODES_thread][i] == main_thread;
    rows_free(&nodes);
}

bool *start_up_find(const struct profile *profile)
{
    bool *is_start_up = calloc(profile->function_rows.count + 1, sizeof(bool));
    if (!is_start_up) {
        trace_out_of_memory(profile->trace);
        return NULL;
    }
    for (size_t i = 0; i < profile->ranked.count && profile->slowest; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        if (function_communicates(function))
            is_start_up[function->id] = (function->traits & TRAIT_STARTS_JOB) != 0;
        else
            is_start_up[function->id] =
                function_loads_modules(function) ||
                function->useful_sum_s <= LARGEST_SHARE_WITHIN * function->exclusive_sum_s;
    }
    FOR_EACH (rank, profile->ranks)
        if (trace_rank_rows(profile->trace, TABLE_THREADS, rank->rank) > 1)
            clear_workers(profile, rank->rank, is_start_up);
    return is_start_up;
}

double start_up_early_share(const struct profile *profile, int64_t rank,
                            const struct function_profile *function)
{
    struct rows totals = {0};
    double share = 0;
    profile_read(profile, TABLE_TOTALS, rank, &totals);
    for (size_t i = 0; i < totals.count; i++) {
        int64_t *const *column = totals.numbers;
        int64_t work_ns = column[TOTALS_inclusive_ns][i] - column[TOTALS_mpi_ns][i];
        if (column[TOTALS_function][i] == function->id && work_ns > 0)
            share = 1 - (double)column[TOTALS_useful_ns][i] / (double)work_ns;
    }
    rows_free(&totals);
    return fmin(fmax(share, 0), 1);
}

static double outside_mpi_s(const struct rows *nodes, size_t i)
{
    return (double)(nodes->numbers[NODES_inclusive_ns][i] - nodes->numbers[NODES_mpi_ns][i]) / 1e9;
}

bool start_up_is_whole_run(const struct profile *profile, const struct rows *nodes, int64_t thread)
{
    int64_t *const *column = nodes->numbers;
    double all_s = 0;
    double import_s = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct function_profile *function = &profile->functions[column[NODES_function][i]];
        if (column[NODES_thread][i] != thread || function_communicates(function))
            continue;
        all_s += (double)column[NODES_exclusive_ns][i] / 1e9;
        if (function->is_import && !(column[NODES_flags][i] & NODE_RECURSIVE))
            import_s += outside_mpi_s(nodes, i);
    }
    return import_s >= WHOLE_RUN_SHARE * all_s;
}

struct imported_node {
    bool imported;
    bool loads;
    int64_t module; /* the innermost module body of the user's that it runs for, or -1 */
    double work_s;  /* with its callees, but not with what it imports */
    bool communicates;
};

static void classify(struct imported_node *all, const struct profile *profile,
                     const struct own_code *own, const struct rows *nodes, size_t i)
{
    int64_t *const *column = nodes->numbers;
    int64_t above = column[NODES_parent][i];
    const struct function_profile *function = &profile->functions[column[NODES_function][i]];
    struct imported_node *node = &all[i];
    struct imported_node parent = above < 0 ? (struct imported_node){.module = -1} : all[above];
    bool is_body = strcmp(function->name, "<module>") == 0;
    node->imported = parent.imported || function->is_import;
    node->loads = function_loads_modules(function) || (parent.loads && !is_body);
    node->module = node->loads ? -1 : parent.module;
    if (parent.loads && node->imported && is_body && own_code_defines(own, function))
        node->module = (int64_t)i;
    if (!function_communicates(function))
        node->work_s = (double)column[NODES_exclusive_ns][i] / 1e9;
    else if (node->module >= 0 && !(function->traits & (TRAIT_STARTS_JOB | TRAIT_ENDS_JOB)))
        all[node->module].communicates = true;
}

static void split(struct imports *imports, struct imported_node *all, const struct profile *profile,
                  const struct rows *nodes, int64_t thread, bool has_main_loop)
{
    int64_t *const *column = nodes->numbers;
    bool whole_run = start_up_is_whole_run(profile, nodes, thread);
    struct own_code own = own_code_find(profile);
    double longest_s = 0;
    for (size_t i = 0; i < nodes->count; i++)
        classify(all, profile, &own, nodes, i);
    for (size_t i = nodes->count; i-- > 0;) {
        struct imported_node *node = &all[i];
        node->imported &=
            column[NODES_thread][i] == thread &&
            !(whole_run && node->module >= 0 && (has_main_loop || all[node->module].communicates));
        if (!node->imported)
            continue;
        const struct function_profile *function = &profile->functions[column[NODES_function][i]];
        double own_s = 0;
        if (!function_communicates(function))
            own_s = (double)column[NODES_exclusive_ns][i] / 1e9;
        imports->time_s += own_s;
        if (node->loads)
            imports->loading_s += own_s;
        if (node->module >= 0 && node->module != (int64_t)i)
            all[column[NODES_parent][i]].work_s += node->work_s;
        if (strcmp(function->name, "<module>") == 0 && outside_mpi_s(nodes, i) > longest_s) {
            longest_s = outside_mpi_s(nodes, i);
            imports->longest_module = function;
        }
    }
    /*
     * Callees follow their callers, so this ends at the innermost function that has most of the
     * work.
     */
    double most_s = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct function_profile *function = &profile->functions[column[NODES_function][i]];
        if (!all[i].imported || all[i].module < 0 || !own_code_defines(&own, function) ||
            all[i].work_s <= CALLEES_SHARE * most_s)
            continue;
        if (all[i].work_s > most_s)
            most_s = all[i].work_s;
        imports->own_work = function;
        imports->own_work_s = all[i].work_s;
    }
}

bool start_up_split_imports(struct imports *imports, const struct profile *profile, int64_t rank,
                            bool has_main_loop)
{
    struct rows nodes = {0};
    *imports = (struct imports){0};
    bool well = profile_read(profile, TABLE_NODES, rank, &nodes);
    struct imported_node *all = calloc(nodes.count + 1, sizeof *all);
    if (well && all)
        split(imports, all, profile, &nodes, profile_starting_thread(profile, rank), has_main_loop);
    well = well && (all || trace_out_of_memory(profile->trace));
    free(all);
    rows_free(&nodes);
    return well;
}
