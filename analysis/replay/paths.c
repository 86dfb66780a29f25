#include "analysis/replay/paths.h"

#include <stdlib.h>

#define SHORT_CALL_NS 50e3
#define EXPLAINING_SHARE 0.55

static enum path_class class_of(const struct function_profile *function)
{
    static const char *const testing[] = {"MPI_Test",        "MPI_Iprobe",   "MPI_Improbe",
                                          "MPI_Request_get", "MPI_Parrived", "MPI_Win_test"};
    if (function->kind != FUNCTION_MPI)
        return function->kind == FUNCTION_REGION ? PATH_REGION : PATH_CODE;
    for (size_t i = 0; i < COUNT_OF(testing); i++)
        if (text_starts_with(function->name, testing[i]))
            return PATH_MPI_TESTING;
    return PATH_MPI_WAITING;
}

/* Code that the program's author calls, but does not change. */
static bool is_borrowed(const struct function_profile *function)
{
    static const char *const packages[] = {"-packages/numpy/", "-packages/scipy/",
                                           "-packages/mpi4py/"};
    if (function->kind != FUNCTION_PYTHON)
        return function->kind != FUNCTION_REGION && function->kind != FUNCTION_MPI;
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        if (strstr(function->file, packages[i]))
            return true;
    return text_starts_with(function->file, "<frozen ") ||
           (strstr(function->file, "/lib/python3") && !strstr(function->file, "-packages/"));
}

/* What a path takes from its function, which is worked out once for all ranks. */
static const struct path *traits_of(struct paths *paths, const struct function_profile *function)
{
    struct path *traits = &paths->by_function[function->id];
    const char *name = function->kind == FUNCTION_MPI ? function->name : "";
    if (!traits->identity)
        *traits =
            (struct path){.function = (int32_t)function->id,
                          .class = class_of(function),
                          .probes = text_ends_with(name, "probe") || text_ends_with(name, "Probe"),
                          .starts_mpi = text_starts_with(name, "MPI_Init"),
                          .ends_mpi = strcmp(name, "MPI_Finalize") == 0,
                          .is_sparse = strstr(name, "lltoallv") || strstr(name, "lltoallw"),
                          .is_borrowed = is_borrowed(function),
                          .identity = 1};
    return traits;
}

static void find_stand_ins(struct path *all, int32_t first, const struct rows *nodes,
                           const struct profile *profile)
{
    int64_t *const *column = nodes->numbers;
    for (size_t i = nodes->count; i-- > 0;) {
        struct path *path = &all[first + (int32_t)i];
        if (path->parent >= 0 && path->class == PATH_CODE && column[NODES_calls][i] &&
            path->call_ns < SHORT_CALL_NS)
            all[path->parent].unlisted_ns += path->unlisted_ns;
    }
    for (size_t i = nodes->count; i-- > 0;) {
        const struct path *path = &all[first + (int32_t)i];
        if (path->parent >= 0 && path->class == PATH_CODE && column[NODES_calls][i] &&
            path->call_ns < SHORT_CALL_NS &&
            path->unlisted_ns > EXPLAINING_SHARE * all[path->parent].unlisted_ns &&
            !path->is_borrowed)
            all[path->parent].stands_for = path->stands_for;
    }
    /* `sampled_after` holds, meanwhile, the nearest function that is the program's own. */
    for (struct path *path = all + first; path < all + first + nodes->count; path++) {
        const struct function_profile *function = &profile->functions[path->function];
        int32_t own = path->parent < 0 ? -1 : all[path->parent].sampled_after;
        bool lifts = own >= 0 &&
                     (path->is_borrowed || profile->functions[all[own].function].is_import) &&
                     !function->is_import && path->class < PATH_MPI_WAITING;
        lifts |= own >= 0 && function->is_import && profile->functions[all[own].function].is_import;
        path->stands_for = lifts ? own : path->stands_for;
        bool is_own = function->is_import || !path->is_borrowed;
        path->sampled_after = lifts || !is_own ? own : (int32_t)(path - all);
    }
    for (struct path *path = all + first; path < all + first + nodes->count; path++)
        path->sampled_after = -1;
}

bool paths_add_rank(struct paths *paths, const struct profile *profile, int64_t rank)
{
    struct trace *trace = profile->trace;
    struct rows nodes = {0};
    if (!paths->by_function && !(paths->by_function = calloc(profile->function_rows.count + 1,
                                                             sizeof *paths->by_function)))
        return trace_out_of_memory(trace);
    bool well = trace_read_nodes(trace, rank, &nodes) &&
                (!profile->region || region_visit(profile->region, rank)) &&
                ((paths->list.count + nodes.count < INT32_MAX &&
                  ARRAY_RESERVE(paths->list, nodes.count + 1)) ||
                 trace_out_of_memory(trace));
    struct path *all = paths->list.items;
    int32_t first = (int32_t)paths->list.count;
    int64_t *const *column = nodes.numbers;
    for (size_t i = 0; i < nodes.count && well && all; i++) {
        const struct function_profile *function = &profile->functions[column[NODES_function][i]];
        int32_t parent =
            column[NODES_parent][i] < 0 ? -1 : first + (int32_t)column[NODES_parent][i];
        struct path *path = &all[paths->list.count++];
        *path = *traits_of(paths, function);
        path->parent = parent;
        path->stands_for = first + (int32_t)i;
        path->region = parent < 0                         ? -1
                       : all[parent].class == PATH_REGION ? parent
                                                          : all[parent].region;
        path->site = (int32_t)column[NODES_site][i];
        path->rank = (int32_t)rank;
        path->thread = (int32_t)column[NODES_thread][i];
        path->in_scope = !profile->region || profile->region->node_by_row[i] >= 0;
        path->identity =
            hash_add(parent < 0 ? 1 : all[parent].identity, (uint64_t)function->id) | 1;
        path->unlisted_ns = (double)column[NODES_exclusive_ns][i];
        path->call_ns = (double)column[NODES_inclusive_ns][i] /
                        (double)(column[NODES_calls][i] > 0 ? column[NODES_calls][i] : 1);
    }
    if (well && all)
        find_stand_ins(all, first, &nodes, profile);
    rows_free(&nodes);
    return well;
}

bool paths_finish(struct paths *paths)
{
    return (paths->activities = calloc(2 * paths->list.count + 1, sizeof *paths->activities));
}

void paths_free(struct paths *paths)
{
    free(paths->list.items);
    free(paths->by_function);
    free(paths->activities);
    map_free(&paths->blame_elsewhere);
    *paths = (struct paths){0};
}
