/* The call trees of the chosen ranks and all their threads, merged by path. */
#pragma once

#include "analysis/timeline/segments.h"

struct call_path {
    const struct function_profile *function;
    int64_t parent; /* position in the list, or -1 */
    int depth;
    bool folded;
    bool estimated, counted, calls_estimated; /* as a function's */
    int64_t calls, samples;                   /* an estimated path's calls are unknown */
    double min_s, mean_s, max_s;              /* inclusive, MPI included, over the ranks */
    double exclusive_mean_s;
    int64_t primitive_calls; /* these two leave out recursive calls */
    double primitive_mean_s;
    int64_t slowest_rank;
};

/* Depth first, with the longer of two siblings first. */
typedef ARRAY(struct call_path) call_paths;

/* A part of the run is taken from the timeline, as segments_limit_nodes says. */
bool call_paths_merge(call_paths *paths, const struct profile *profile, struct interval interval);

/* Finds the paths that a rank's nodes were merged into. Zero-initialise it. */
struct call_path_finder {
    struct map positions; /* + 1 */
    ARRAY(int64_t) by_node;
};

bool call_paths_find(struct call_path_finder *finder, const call_paths *paths,
                     const struct profile *profile, const struct rows *nodes);
void call_path_finder_free(struct call_path_finder *finder);
