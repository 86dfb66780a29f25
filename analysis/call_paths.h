/* The call trees of the chosen ranks and all their threads, merged by path. */
#ifndef MPYPROF_CALL_PATHS_H
#define MPYPROF_CALL_PATHS_H

#include "analysis/profile.h"

struct call_path {
    const struct function_profile *function;
    int64_t parent; /* position in the list, or -1 */
    int depth;
    bool folded;
    bool estimated;
    int64_t calls, samples;      /* an estimated path's calls are unknown */
    double min_s, mean_s, max_s; /* inclusive, MPI included, over the ranks */
    double exclusive_mean_s;
    int64_t slowest_rank;
};

/* Depth first, with the longer of two siblings first. */
typedef ARRAY(struct call_path) call_paths;

bool call_paths_merge(call_paths *paths, const struct profile *profile);

#endif
