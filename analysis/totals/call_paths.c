#include "analysis/totals/call_paths.h"

#include <math.h>

struct merged {
    struct call_path path;
    int64_t rank; /* the rank whose time is being added up in `rank_s` */
    double rank_s;
    int64_t ranks_seen;
    int64_t first_child;
    int64_t next_sibling;
    int64_t position;
};

struct merging {
    const struct profile *profile;
    ARRAY(struct merged) paths;
    struct map by_key; /* maps a path's key to its index + 1 */
};

static void finish_rank(struct merged *merged)
{
    if (merged->rank < 0)
        return;
    merged->ranks_seen++;
    merged->path.min_s = fmin(merged->path.min_s, merged->rank_s);
    if (merged->rank_s > merged->path.max_s || merged->ranks_seen == 1) {
        merged->path.max_s = merged->rank_s;
        merged->path.slowest_rank = merged->rank;
    }
    merged->rank_s = 0;
}

static uint64_t key_of(int64_t parent, int64_t function, bool folded)
{
    uint64_t above = (uint64_t)(folded ? UINT32_MAX : parent + 1);
    return above << 32 | (uint64_t)function;
}

static struct merged *path_of(struct merging *merging, int64_t parent, int64_t function,
                              bool folded)
{
    uint64_t key = key_of(parent, function, folded);
    if (!ARRAY_RESERVE(merging->paths, 1) || !merging->paths.items)
        return NULL;
    struct merged *all = merging->paths.items;
    if (!map_get(&merging->by_key, key)) {
        struct call_path path = {.function = &merging->profile->functions[function],
                                 .parent = parent,
                                 .depth = parent < 0 ? 0 : all[parent].path.depth + 1,
                                 .folded = folded,
                                 .min_s = INFINITY};
        all[merging->paths.count++] = (struct merged){.path = path, .rank = -1, .first_child = -1};
        if (!map_put(&merging->by_key, key, merging->paths.count))
            return NULL;
    }
    return &all[map_get(&merging->by_key, key) - 1];
}

static bool add_rank(struct merging *merging, int64_t rank, struct rows *nodes)
{
    struct trace *trace = merging->profile->trace;
    int64_t **column = nodes->numbers;
    int64_t *path_by_node = column[NODES_thread]; /* reuses a column that is not otherwise needed */
    double ranks = (double)merging->profile->ranks_present;
    for (size_t i = 0; i < nodes->count; i++) {
        int64_t parent = column[NODES_parent][i];
        int64_t flags = column[NODES_flags][i];
        const int64_t *inlined;
        size_t inlines = inlines_at(&merging->profile->inlines, column[NODES_site][i], &inlined);
        path_by_node[i] = parent < 0 ? -1 : path_by_node[parent];
        for (size_t level = 0; level <= inlines; level++) {
            int64_t function;
            if (level)
                function = inlined[level - 1];
            else
                function = column[NODES_function][i];
            struct merged *merged =
                path_of(merging, path_by_node[i], function, flags & NODE_FOLDED);
            if (!merged)
                return trace_out_of_memory(trace);
            path_by_node[i] = merged - merging->paths.items;
            if (merged->rank != rank)
                finish_rank(merged);
            merged->rank = rank;
            double inclusive_s = (double)column[NODES_inclusive_ns][i] / 1e9;
            merged->rank_s += inclusive_s;
            merged->path.mean_s += inclusive_s / ranks;
            if (level < inlines)
                merged->path.exclusive_mean_s += 0;
            else
                merged->path.exclusive_mean_s +=
                    (double)column[NODES_exclusive_ns][i] / 1e9 / ranks;
            merged->path.estimated |= flags & NODE_SAMPLED;
            merged->path.counted |= flags & (NODE_COUNTED | NODE_CALLS_ESTIMATED);
            merged->path.calls_estimated |= flags & NODE_CALLS_ESTIMATED;
            if (merged->path.estimated)
                merged->path.calls = TRACE_UNKNOWN;
            else
                merged->path.calls = merged->path.calls + column[NODES_calls][i];
            if (!(flags & NODE_RECURSIVE)) {
                merged->path.primitive_calls += column[NODES_calls][i];
                merged->path.primitive_mean_s += inclusive_s / ranks;
            }
            merged->path.samples += column[NODES_samples][i];
        }
    }
    return true;
}

static int shortest_first(const void *left, const void *right)
{
    const struct merged *a = *(struct merged *const *)left;
    const struct merged *b = *(struct merged *const *)right;
    return ORDER(a->path.mean_s, b->path.mean_s) ?: ORDER(b, a);
}

static bool list_in_order(struct merging *merging, call_paths *paths)
{
    struct merged *all = merging->paths.items;
    size_t count = merging->paths.count;
    struct merged **sorted = calloc(count + 1, sizeof(void *));
    if (!sorted || !ARRAY_RESERVE(*paths, count)) {
        free(sorted);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        sorted[i] = &all[i];
        finish_rank(&all[i]);
        if (all[i].ranks_seen < merging->profile->ranks_present)
            all[i].path.min_s = 0;
    }
    qsort(sorted, count, sizeof(void *), shortest_first);
    int64_t next = -1;
    for (size_t i = 0; i < count; i++) {
        int64_t *first;
        if (sorted[i]->path.parent < 0)
            first = &next;
        else
            first = &all[sorted[i]->path.parent].first_child;
        sorted[i]->next_sibling = *first;
        *first = sorted[i] - all;
    }
    free(sorted);
    while (next >= 0) {
        struct merged *merged = &all[next];
        merged->position = (int64_t)paths->count++;
        paths->items[merged->position] = merged->path;
        if (merged->path.parent < 0)
            paths->items[merged->position].parent = -1;
        else
            paths->items[merged->position].parent = all[merged->path.parent].position;
        for (next = merged->first_child; next < 0 && merged;
             merged = merged->path.parent < 0 ? NULL : &all[merged->path.parent])
            next = merged->next_sibling;
    }
    return true;
}

static bool add_part_of_rank(struct merging *merging, int64_t rank, struct interval interval)
{
    struct rank_timeline timeline;
    bool well = rank_timeline_open(&timeline, merging->profile, rank) &&
                segments_limit_nodes(&timeline, interval) &&
                add_rank(merging, rank, &timeline.nodes);
    rank_timeline_close(&timeline);
    return well;
}

bool call_paths_merge(call_paths *paths, const struct profile *profile, struct interval interval)
{
    struct merging merging = {.profile = profile};
    struct rows nodes = {0};
    bool well = true;
    for (size_t i = 0; i < profile->ranks.count && well; i++) {
        int64_t rank = profile->ranks.items[i].rank;
        if (interval_is_all(interval))
            well = profile_read(profile, TABLE_NODES, rank, &nodes) &&
                   add_rank(&merging, rank, &nodes);
        else
            well = add_part_of_rank(&merging, rank, interval);
    }
    well = well && (list_in_order(&merging, paths) || trace_out_of_memory(profile->trace));
    rows_free(&nodes);
    free(merging.paths.items);
    map_free(&merging.by_key);
    return well;
}

bool call_paths_find(struct call_path_finder *finder, const call_paths *paths,
                     const struct profile *profile, const struct rows *nodes)
{
    bool well = ARRAY_RESERVE(finder->by_node, nodes->count);
    for (size_t i = finder->positions.count; i < paths->count && well; i++) {
        const struct call_path *path = &paths->items[i];
        uint64_t key = key_of(path->parent, path->function->id, path->folded);
        well = map_put(&finder->positions, key, i + 1);
    }
    int64_t *const *column = nodes->numbers;
    for (size_t i = 0; i < nodes->count && well; i++) {
        const int64_t *inlined;
        size_t inlines = inlines_at(&profile->inlines, column[NODES_site][i], &inlined);
        int64_t path = -1;
        if (column[NODES_parent][i] >= 0)
            path = finder->by_node.items[column[NODES_parent][i]];
        for (size_t level = 0; level <= inlines; level++) {
            int64_t function = column[NODES_function][i];
            if (level)
                function = inlined[level - 1];
            uint64_t key = key_of(path, function, column[NODES_flags][i] & NODE_FOLDED);
            path = (int64_t)map_get(&finder->positions, key) - 1;
        }
        finder->by_node.items[i] = path;
    }
    return well || trace_out_of_memory(profile->trace);
}

void call_path_finder_free(struct call_path_finder *finder)
{
    map_free(&finder->positions);
    free(finder->by_node.items);
}
