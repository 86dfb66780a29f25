/* The call paths of this process's ranks in one list, with what the replay adds up for each. */
#ifndef MPYPROF_REPLAY_PATHS_H
#define MPYPROF_REPLAY_PATHS_H

#include "analysis/profile.h"
#include "common/map.h"

enum path_class {
    PATH_CODE,
    PATH_REGION,
    PATH_MPI_WAITING, /* may block */
    PATH_MPI_TESTING, /* never does */
};

struct path {
    int32_t parent;     /* or -1 */
    int32_t stands_for; /* whose cause it is: a caller, for a library's code; a callee too short for
                           the timeline */
    int32_t region;     /* the nearest above it, or -1 */
    int32_t sampled_after; /* of an MPI call: where the thread was last sampled after it, or -1 */
    int32_t function, site, rank, thread;
    enum path_class class;
    bool probes, starts_mpi, ends_mpi, in_scope, is_borrowed;
    bool is_sparse;        /* an all-to-all in which a member may have nothing for some others */
    uint64_t identity;     /* equal for the same path on any rank */
    double unlisted_ns;    /* its own time, with that of callees too short for the timeline */
    double call_ns;        /* on average */
    int64_t region_mpi_ns; /* of a region: in its present occurrence */
};

/* What a thread spends time on: a path or, where no function is recorded, the code before an MPI
 * call. */
static inline int64_t activity_of(int32_t path, bool before)
{
    return 2 * (int64_t)path + before;
}

struct activity {
    int64_t time_ns, critical_ns, blame_ns;
};

struct paths {
    ARRAY(struct path) list;
    struct path *by_function;
    struct activity *activities;
    int64_t first_activity;     /* what to add, to number an activity among all ranks' */
    struct map blame_elsewhere; /* for other processes' activities */
    bool out_of_memory;
};

/* The activity is numbered among all ranks'. */
static inline void paths_blame(struct paths *paths, int64_t activity, int64_t ns)
{
    struct map *elsewhere = &paths->blame_elsewhere;
    if ((uint64_t)(activity - paths->first_activity) < 2 * paths->list.count)
        paths->activities[activity - paths->first_activity].blame_ns += ns;
    else if (ns > 0)
        paths->out_of_memory |= !map_put(elsewhere, (uint64_t)activity,
                                         map_get(elsewhere, (uint64_t)activity) + (uint64_t)ns);
}

/* Appends a rank's, in the order of its nodes. */
bool paths_add_rank(struct paths *paths, const struct profile *profile, int64_t rank);
/* Once all ranks are there. */
bool paths_finish(struct paths *paths);
void paths_free(struct paths *paths);

#endif
