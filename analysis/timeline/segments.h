/*
 * This module divides a thread's time into segments. A segment is an interval of a thread's time in
 * which the innermost call stays the same. Samples fill in what was not traced. The holes of a
 * thinned timeline have no segments, except in stalls.
 */
#pragma once

#include "analysis/timeline/nesting.h"
#include "analysis/totals/profile.h"

/* This holds what is needed to read one rank's threads. */
struct rank_timeline {
    const struct profile *profile;
    struct rows nodes;
    thread_list threads;
    struct events events;
};

/* Close the timeline either way. */
bool rank_timeline_open(struct rank_timeline *timeline, const struct profile *profile,
                        int64_t rank);
void rank_timeline_close(struct rank_timeline *timeline);

static inline const struct function_profile *
rank_timeline_function(const struct rank_timeline *timeline, int64_t node)
{
    return &timeline->profile->functions[timeline->nodes.numbers[NODES_function][node]];
}

struct segment_visitor {
    void *context;
    /* This gets the segments in the order of time, and without overlap. */
    void (*on_segment)(void *context, int64_t node, int64_t start_ns, int64_t end_ns);
    /* This gets each event as it is entered, and each sample with 0 calls. It may be NULL. */
    void (*on_event)(void *context, const struct event *event);
};

bool segments_walk(struct rank_timeline *timeline, const struct thread *thread,
                   struct interval interval, struct segment_visitor visitor);

/*
 * A walk of frames gives the segments' time as entries into and exits from each call on their
 * paths.
 */
typedef void frame_visitor(void *context, int64_t node, bool enters, int64_t at_ns);
bool segments_walk_frames(struct rank_timeline *timeline, const struct thread *thread,
                          struct interval interval, frame_visitor *visit, void *context);

/*
 * Rewrites the nodes' calls, samples and times to those within the interval. A call that is too
 * short for the timeline is not counted, and its time goes to its caller.
 */
bool segments_limit_nodes(struct rank_timeline *timeline, struct interval interval);
