#include "analysis/replay/paths.h"

#include "analysis/lines/own_code.h"

#define EXPLAINING_SHARE 0.55
#define MOSTLY_OWN_SHARE 0.8

static enum path_class class_of(const struct function_profile *function)
{
    if (function->time_class == CLASS_COMMUNICATION) {
        if (function->traits & TRAIT_POLLS)
            return PATH_POLLING;
        return PATH_BLOCKING;
    }
    if (function->kind == FUNCTION_REGION)
        return PATH_REGION;
    return PATH_CODE;
}

static bool is_library(const struct own_code *own, const struct function_profile *function)
{
    if (function->kind == FUNCTION_PYTHON || function->kind == FUNCTION_REGION)
        return !own_code_has(own, function);
    return class_of(function) == PATH_CODE;
}

/*
 * Charges time to code that the user can act on. A callee too short for the timeline gets its
 * caller's time if it explains most of that time. A library's time goes to the nearest caller that
 * is the program's own, and all within an import to the outermost import. A wait for a device goes
 * to the code that launched what it waited for.
 */
static void choose_charged_paths(struct path *all, int32_t first, const struct rows *nodes,
                                 const struct profile *profile)
{
    int64_t *const *column = nodes->numbers;
    for (size_t i = nodes->count; i-- > 0;) {
        struct path *path = &all[first + (int32_t)i];
        if (path->parent >= 0 && path->class == PATH_CODE && column[NODES_calls][i] &&
            path->call_ns < SHORT_CALL_NS)
            all[path->parent].unlisted_ns += path->unlisted_ns;
        path->has_unlisted_work =
            (double)column[NODES_exclusive_ns][i] < MOSTLY_OWN_SHARE * path->unlisted_ns;
    }
    for (size_t i = nodes->count; i-- > 0;) {
        const struct path *path = &all[first + (int32_t)i];
        if (path->parent >= 0 && path->class == PATH_CODE && column[NODES_calls][i] &&
            path->call_ns < SHORT_CALL_NS &&
            path->unlisted_ns > EXPLAINING_SHARE * all[path->parent].unlisted_ns &&
            !path->is_library)
            all[path->parent].charged_to = path->charged_to;
    }
    /* Until the last loop, `sampled_after` holds the nearest path that is the program's own. */
    for (struct path *path = all + first; path < all + first + nodes->count; path++) {
        const struct function_profile *function = &profile->functions[path->function];
        int32_t own = -1;
        if (path->parent >= 0)
            own = all[path->parent].sampled_after;
        bool lifts = own >= 0 &&
                     (path->is_library || profile->functions[all[own].function].is_import) &&
                     !function->is_import && !path_communicates(path);
        lifts |= own >= 0 && function->is_import && profile->functions[all[own].function].is_import;
        if (lifts)
            path->charged_to = own;
        bool is_own = function->is_import || !path->is_library;
        if (lifts || !is_own)
            path->sampled_after = own;
        else
            path->sampled_after = (int32_t)(path - all);
    }
    for (size_t i = 0; i < nodes->count; i++) {
        struct path *path = &all[first + (int32_t)i];
        path->sampled_after = -1;
        int64_t work = column[NODES_origin][i];
        if (work >= 0 && function_is_awaited_work(&profile->functions[path->function])) {
            int64_t launcher = column[NODES_origin][work];
            if (launcher < 0)
                launcher = work;
            path->charged_to = all[first + launcher].charged_to;
        }
    }
}

/*
 * `by_function` caches what a path takes from its function, since all ranks have the same
 * functions.
 */
static void add_rank(struct paths *paths, const struct profile *profile, int64_t rank,
                     const struct rows *nodes, const struct own_code *own, struct path *by_function)
{
    struct path *all = paths->list.items;
    int32_t first = (int32_t)paths->list.count;
    int64_t *const *column = nodes->numbers;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct function_profile *function = &profile->functions[column[NODES_function][i]];
        int32_t parent = -1;
        if (column[NODES_parent][i] >= 0)
            parent = first + (int32_t)column[NODES_parent][i];
        struct path *path = &all[paths->list.count++];
        if (!by_function[function->id].identity)
            by_function[function->id] = (struct path){.function = (int32_t)function->id,
                                                      .class = class_of(function),
                                                      .traits = function->traits,
                                                      .is_library = is_library(own, function),
                                                      .identity = 1};
        *path = by_function[function->id];
        path->parent = parent;
        path->is_folded =
            (column[NODES_flags][i] & NODE_FOLDED) && path->is_library && path->class == PATH_CODE;
        path->charged_to = first + (int32_t)i;
        if (parent < 0)
            path->region = -1;
        else if (all[parent].class == PATH_REGION)
            path->region = parent;
        else
            path->region = all[parent].region;
        path->site = (int32_t)column[NODES_site][i];
        path->rank = (int32_t)rank;
        path->thread = (int32_t)column[NODES_thread][i];
        path->in_scope = !profile->region || profile->region->node_by_row[i] >= 0;
        uint64_t above = 1;
        if (parent >= 0)
            above = all[parent].identity;
        path->identity = hash_add(above, (uint64_t)function->id) | 1;
        path->unlisted_ns = (double)column[NODES_exclusive_ns][i];
        path->calls = column[NODES_calls][i];
        path->call_ns =
            (double)column[NODES_inclusive_ns][i] / (double)MAX(column[NODES_calls][i], 1);
    }
    choose_charged_paths(all, first, nodes, profile);
}

static bool has_pauses(const struct profile *profile)
{
    for (size_t rank = 0; rank < profile->rank_rows.count; rank++)
        if (profile->rank_rows.numbers[RANKS_paused_ns][rank] > 0)
            return true;
    return false;
}

/* A pause does not count the collective reads and writes in it, so their order would be lost. */
static void forget_collective_io(struct paths *paths)
{
    FOR_EACH (path, paths->list)
        path->traits &= ~(uint32_t)TRAIT_COLLECTIVE;
}

bool paths_read(struct paths *paths, const struct profile *profile,
                const struct replay_sample *sample, const struct changes *changes,
                int64_t first_rank, int64_t end_rank)
{
    struct trace *trace = profile->trace;
    const int64_t *first_nodes = trace->index[TABLE_NODES];
    size_t count = 0;
    for (int64_t rank = first_rank; rank < end_rank; rank++) {
        if (replay_sample_weight(sample, rank))
            count += (size_t)trace_rank_rows(trace, TABLE_NODES, rank);
    }
    struct path *by_function = calloc(profile->function_rows.count + 1, sizeof *by_function);
    struct rows nodes = {0};
    struct own_code own = own_code_find(profile);
    paths->first_activity = 2 * first_nodes[first_rank];
    bool well = by_function && count < INT32_MAX && ARRAY_RESERVE(paths->list, count + 1) &&
                paths->list.items;
    if (well) {
        paths->activities = calloc(2 * count + 1, sizeof *paths->activities);
        well = paths->activities;
    }
    for (int64_t rank = first_rank; rank < end_rank && well; rank++) {
        if (!replay_sample_weight(sample, rank))
            continue;
        well = trace_read_nodes(trace, rank, &nodes) &&
               (!profile->region || region_visit(profile->region, rank));
        if (well)
            add_rank(paths, profile, rank, &nodes, &own, by_function);
        if (changes && well)
            well = factors_add_rank(&paths->factors, changes, profile, &own, rank, &nodes);
    }
    if (well && has_pauses(profile))
        forget_collective_io(paths);
    rows_free(&nodes);
    free(by_function);
    return well || trace_out_of_memory(trace);
}

void paths_free(struct paths *paths)
{
    free(paths->list.items);
    free(paths->activities);
    map_free(&paths->blame_elsewhere);
    factors_free(&paths->factors);
    *paths = (struct paths){0};
}
