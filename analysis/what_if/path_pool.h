/*
 * This module keeps sums for each call path over a small sample of ranks, which stands for all.
 *
 * The sums serve two ends. Ranks that do the same work differ in their samples by chance, and the
 * rank with the fewest on a line would limit that line's gain, so such ranks pool their samples.
 * And a rank's difference from the mean shows on which paths balancing would change its time.
 */
#pragma once

#include "analysis/what_if/changes.h"
#include "common/map.h"

struct sampled_time {
    double host_s; /* of a host: in itself and its brief callees */
    double tree_s; /* in the node, and in the library code that it calls */
};

struct pooled_path {
    struct sampled_time sampled;
    double time_ns; /* as recorded, of the code that those samples cover */
};

/* This says what a path has to do with one change's target. */
struct pooled_target {
    struct sampled_time on_line;
    struct sampled_time outside; /* on any line, before and after the target line ran */
    double work_ns;              /* in the target, with the path's callees */
};

/*
 * Zero-initialise the pool. A path's place counts from 1, and 0 stands for a path that is not
 * there.
 */
struct path_pool {
    int64_t ranks;
    struct map places; /* by the path's identity, which is the same on all ranks */
    ARRAY(struct pooled_path) paths;
    ARRAY(struct pooled_target) targets[MOST_CHANGES]; /* may end before the paths do */
};

/* These two add what is not there yet. They return 0 or NULL when out of memory. */
size_t path_pool_add_path(struct path_pool *pool, uint64_t identity);
struct pooled_target *path_pool_add_target(struct path_pool *pool, int change, size_t place);
void path_pool_free(struct path_pool *pool);

static inline struct pooled_target path_pool_target(const struct path_pool *pool, int change,
                                                    size_t place)
{
    if (!place || place > pool->targets[change].count)
        return (struct pooled_target){0};
    return pool->targets[change].items[place - 1];
}

static inline void sampled_time_add(struct sampled_time *sum, struct sampled_time time)
{
    sum->host_s += time.host_s;
    sum->tree_s += time.tree_s;
}
