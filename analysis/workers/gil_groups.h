/*
 * This module groups the Python threads of one process, which share one GIL. A worker is a thread
 * that computes for a fair part of the time in which it could. A thread that mostly sleeps, blocks
 * or waits for files is no worker, and nor is a pool's feeder.
 */
#pragma once

#include "analysis/workers/thread_times.h"

struct gil_group {
    int64_t pid;
    /* These are the threads that compute at all, but for the main thread. */
    ARRAY(const struct thread_time *) others;
    double span_s;           /* in which any of their workers was alive */
    struct thread_time main; /* within that span; all 0 without a main thread */
    bool main_communicates;  /* other ranks then wait whenever the main thread does */
};

/* `times` are those of one process. On failure the trace says why. Free the group either way. */
bool gil_group_form(struct gil_group *group, struct rank_timeline *timeline,
                    const struct line_samples *samples, const struct thread_time *times,
                    size_t count);
void gil_group_free(struct gil_group *group);

bool thread_is_worker(const struct thread_time *time);
