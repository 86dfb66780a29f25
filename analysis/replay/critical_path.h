/*
 * This module keeps the critical path up to a moment, as a list of segments. Each segment is some
 * time in one activity. A thread that waits takes over the latecomer's path. Paths share their
 * older segments, which are summed up by activity as the list grows, so memory stays flat.
 */
#pragma once

#include "analysis/replay/paths.h"

struct segment {
    struct segment *before;
    struct map *sums; /* by activity; only in the oldest segment, which then has nothing else */
    int64_t activity;
    int64_t ns;
    int references;
    int length; /* may be too high, once the past has been summed up */
};

/* This says where a path's segments on other processes end. Only the mailbox makes these. */
struct remote_segments {
    struct remote_segments *next;  /* in the mailbox's list */
    struct remote_segments **link; /* what points to this one in that list */
    int references;
    uint64_t last[]; /* by process: a segment's address there */
};

/* A path that is all zero is empty. */
struct critical_path {
    struct segment *last; /* the last of the segments on this process's ranks */
    struct remote_segments *remote;
};

static inline void critical_path_keep(struct critical_path path)
{
    if (path.last)
        path.last->references++;
    if (path.remote)
        path.remote->references++;
}

void critical_path_release(struct critical_path path);
/* Leaves the path as it is when out of memory. */
void critical_path_extend(struct critical_path *path, int64_t activity, int64_t ns);
/* Adds this process's segments to the activities' `critical_ns`. */
void critical_path_sum(struct critical_path path, struct activity *activities);
/* Frees the segments that this thread keeps for its next paths. */
void critical_path_free_spares(void);
