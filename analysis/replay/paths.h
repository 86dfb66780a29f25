/*
 * This module keeps the call paths of this process's ranks in one list, with what the replay adds
 * up for each.
 */
#pragma once

#include "analysis/replay/sample.h"
#include "analysis/what_if/factors.h"
#include "common/map.h"

#define SHORT_CALL_NS 50e3 /* a shorter call of a function is not on the timeline */

#define POLL_WAITS (-1) /* the thread has been seen to spin or sleep until this poll succeeds */

enum path_class {
    PATH_CODE,
    PATH_REGION,
    PATH_BLOCKING, /* communication that may block */
    PATH_POLLING,  /* communication that never blocks */
};

struct path {
    int32_t parent;        /* may be -1 */
    int32_t charged_to;    /* the path that its time counts for; see choose_charged_paths */
    int32_t region;        /* the nearest region above it, or -1 */
    int32_t sampled_after; /* of a call: where the thread was last sampled after it, or -1 */
    int32_t function;
    int32_t site;
    int32_t rank;
    int32_t thread;
    enum path_class class;
    uint32_t traits;        /* its function's */
    bool is_library;        /* code that the program's author calls, but does not change */
    bool is_folded;         /* a library's call without a path; its caller gets its time */
    bool has_unlisted_work; /* notable callees too short for the timeline */
    bool in_scope;          /* within the profile's region, if it has one */
    uint64_t identity;      /* equal for the same path on any rank */
    double unlisted_ns;     /* its own time, with that of callees too short for the timeline */
    float idle_share;       /* the share of its time between polls in which it sleeps */
    /*
     * These say how its start divided the last gap in which a call began. Both are 0 until a call
     * has begun in a gap.
     */
    float before_start_ns;
    float after_start_ns;
    double call_ns;        /* on average */
    int64_t calls;         /* in the whole run */
    double replayed_calls; /* of communication, each scaled by its stretch */
    double replayed_ns;    /* the time of those calls, scaled in the same way */
    int64_t region_mpi_ns; /* of a region: communication in its present occurrence */
    /*
     * For a poll, this is when the thread last went on without what it polled for. It may also be 0
     * or POLL_WAITS.
     */
    int64_t gave_up_ns;
};

/* An activity is a path or, where no function is recorded, the code `before` a call. */
static inline int64_t activity_of(int32_t path, bool before)
{
    return 2 * (int64_t)path + before;
}

struct activity {
    int64_t time_ns;
    int64_t critical_ns;
    int64_t blame_ns;
};

struct paths {
    ARRAY(struct path) list;
    struct activity *activities;
    int64_t first_activity;     /* what to add, to number an activity among all ranks' */
    struct map blame_elsewhere; /* for other processes' activities */
    struct factors factors;     /* of the scenarios */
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

static inline bool path_communicates(const struct path *path)
{
    return path->class == PATH_BLOCKING || path->class == PATH_POLLING;
}

/* Reads a block of ranks, each in the order of its nodes. Free `paths` either way. */
bool paths_read(struct paths *paths, const struct profile *profile,
                const struct replay_sample *sample, const struct changes *changes,
                int64_t first_rank, int64_t end_rank);
void paths_free(struct paths *paths);
