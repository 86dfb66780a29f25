/*
 * This module sums up the functions' times on one rank within an interval, without the time of idle
 * threads.
 */
#pragma once

#include "analysis/timeline/segments.h"

struct loop_time {
    double calls;
    double time_s; /* with callees, but without MPI */
    double exclusive_s;
    double idle_s; /* a part of the exclusive time */
};

/* These are the shares of a node's own time that lie within the interval and after it. */
struct node_phases {
    double within;
    double after;
    bool estimated; /* true if the timeline lacks some of the node's calls */
};

struct loop_sums {
    struct loop_time *within;  /* by function, without idle time */
    struct loop_time *all;     /* by function */
    struct node_phases *nodes; /* by node; they are set only with an interval */
};

/* Without an interval, no events are read. On failure the trace says why. */
bool loop_times_add(struct loop_sums sums, struct rank_timeline *timeline,
                    const struct interval *interval, const double *idle_shares);
/* Sets only the nodes' phases. */
bool loop_times_divide(struct node_phases *phases, struct rank_timeline *timeline,
                       struct interval interval);
