/*
 * This module divides the life of each of a rank's Python threads, and of its children's. The waits
 * for the GIL and the calls of MPI and on files are measured. Samples divide the rest into work and
 * idleness.
 */
#pragma once

#include "analysis/lines/line_samples.h"
#include "analysis/timeline/segments.h"

enum thread_role {
    THREAD_PLAIN,
    THREAD_MAIN,    /* of the rank, or of a child */
    THREAD_OF_POOL, /* runs the tasks of a pool of threads */
    THREAD_FEEDER,  /* carries a pool's tasks and results, and runs none */
};

struct thread_time {
    const struct thread *thread;
    enum thread_role role;
    bool runs_python;
    double life_s; /* the sum of the next four */
    double gil_s;
    double comm_s;
    double active_s;
    double inactive_s;
    double io_s;               /* may be active or not */
    double inactive_in_code_s; /* the part of `inactive_s` beneath the program's own lines */
    double blocked_holding_s;  /* the part of `active_s` that needs the GIL, but no core */
    double in_code_s;          /* the part of `active_s` beneath the program's own lines */
    double holding_in_code_s;  /* In this part of `in_code_s` it kept another thread from the GIL */
    int64_t communications;    /* calls, other than polls */
    struct interval sampled;   /* in the program's own lines; it ends before it begins if never */
};

/*
 * Returns the times of each of the timeline's threads, or NULL on failure. The caller frees the
 * array.
 */
struct thread_time *thread_times_find(const struct rank_timeline *timeline,
                                      const struct line_samples *samples);

static inline double thread_time_computing_s(const struct thread_time *time)
{
    if (time->active_s > time->io_s)
        return time->active_s - time->io_s;
    return 0;
}

/*
 * Returns the longest time for which the thread can have kept another from the GIL. Only its own
 * lines are known not to have done so.
 */
static inline double thread_time_holding_s(const struct thread_time *time)
{
    if (time->in_code_s < time->active_s / 2)
        return time->active_s;
    if (time->in_code_s > 0)
        return time->active_s * time->holding_in_code_s / time->in_code_s;
    return 0;
}

/* Returns whether the thread was blocked or asleep, and kept no other thread from the GIL. */
static inline bool thread_sample_is_inactive(const struct line_sample *sample)
{
    return (sample->state == SAMPLE_BLOCKED || sample->state == SAMPLE_ASLEEP) &&
           !sample->holds_gil;
}
