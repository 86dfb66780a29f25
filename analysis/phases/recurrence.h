/*
 * This module holds the calls of one node on a main thread's timeline, and finds the part of them
 * that recurs regularly.
 */
#pragma once

#include "analysis/timeline/holes.h"
#include "analysis/timeline/segments.h"

enum { FEWEST_STEPS = 5 };

struct recurrence {
    int64_t node;
    int64_t events;
    int64_t first_ns;
    int64_t last_ns;
    int64_t busy_ns;
    int depth;
    bool imported;
    bool is_candidate;
    bool is_resumed; /* it is an event loop's, or a coroutine, which has a call for each resume */
    ARRAY(struct interval) calls; /* of a candidate; those from `first` to before `end` count */
    size_t first;
    size_t end;
    /*
     * If the timeline's holes have taken some of the calls, this counts all calls. Otherwise it is
     * 0.
     */
    size_t whole_count;
    const interval_set *holes; /* NULL if `whole_count` is 0 */
    double regular_ns;         /* for how long the calls recur; 0 if they cannot mark steps */
};

/* Leaves out stray calls at either end, and measures for how long the rest recur regularly. */
void recurrence_measure(struct recurrence *node);
/* Returns the longest gap between two calls that does not set them apart from each other. */
double recurrence_usual_gap_limit_ns(const struct recurrence *node);
/* Returns the median of a sample of the gaps between the calls. */
int64_t recurrence_median_gap_ns(const struct recurrence *node);
/* Joins the calls into `count` calls, each made from equally many. */
void recurrence_join_evenly(struct recurrence *node, size_t count);

static inline int64_t recurrence_gap_after(const struct recurrence *node, size_t call)
{
    return node->calls.items[call + 1].from_ns - node->calls.items[call].to_ns;
}

/*
 * Returns the part of the gap after a call in which the node may have had calls that were dropped.
 */
static inline int64_t recurrence_hidden_after(const struct recurrence *node, size_t call)
{
    struct interval gap = {node->calls.items[call].to_ns, node->calls.items[call + 1].from_ns};
    if (!node->holes)
        return 0;
    return interval_set_overlap_ns(node->holes, gap);
}

static inline size_t recurrence_all_calls(const struct recurrence *node)
{
    if (node->whole_count)
        return node->whole_count;
    return node->calls.count;
}

/* The next two functions cover only the calls that count. */
static inline size_t recurrence_count(const struct recurrence *node)
{
    return recurrence_all_calls(node) - (node->calls.count - (node->end - node->first));
}

static inline struct interval recurrence_extent(const struct recurrence *node)
{
    return (struct interval){node->calls.items[node->first].from_ns,
                             node->calls.items[node->end - 1].to_ns};
}
