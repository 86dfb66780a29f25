/* This module merges the call trees of the chosen ranks and all their threads by path. */
#pragma once

#include "analysis/timeline/segments.h"

struct call_path {
    const struct function_profile *function;
    int64_t parent; /* position in the list, or -1 */
    int depth;
    bool folded;
    /* These three mean what they do for a function. */
    bool estimated;
    bool counted;
    bool calls_estimated;
    int64_t calls; /* unknown for an estimated path */
    int64_t samples;
    /* These three are inclusive times over the ranks, with MPI. */
    double min_s;
    double mean_s;
    double max_s;
    double exclusive_mean_s;
    int64_t primitive_calls; /* these two leave out recursive calls */
    double primitive_mean_s;
    int64_t slowest_rank;
};

/* The paths come depth first, with the longer of two siblings first. */
typedef ARRAY(struct call_path) call_paths;

/* A part of the run is taken from the timeline, as segments_limit_nodes says. */
bool call_paths_merge(call_paths *paths, const struct profile *profile, struct interval interval);

/* A finder finds the paths that a rank's nodes were merged into. Zero-initialise it. */
struct call_path_finder {
    struct map positions; /* maps a path's key to its position + 1 */
    ARRAY(int64_t) by_node;
};

bool call_paths_find(struct call_path_finder *finder, const call_paths *paths,
                     const struct profile *profile, const struct rows *nodes);
void call_path_finder_free(struct call_path_finder *finder);
