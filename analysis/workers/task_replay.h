/*
 * This module replays a pool's tasks with a change. The tasks keep their order and their lengths,
 * and each goes to the worker that is free first. A task that was submitted only after all earlier
 * ones had ended begins a round, and waits for them in the replay too. No round is shorter than its
 * processor time shared among the cores. A saving is the difference between two replays, without
 * and with a change, so what the model leaves out cancels.
 */
#pragma once

#include "analysis/lines/user_lines.h"
#include "analysis/workers/tasks.h"

/*
 * Finds what held each task up. Workers must be numbered, and tasks counted. Returns false when out
 * of memory.
 */
bool task_replay_prepare(struct pool *pool);

enum task_cure {
    TASKS_AS_THEY_WERE,
    TASKS_LONGEST_FIRST,
    TASKS_SPLIT,             /* a round's work is shared evenly */
    TASKS_AT_ONCE,           /* the parent waits for no result before it submits */
    TASKS_FED_IN_TIME,       /* no worker stalls */
    TASKS_WITH_PARENTS_WORK, /* the workers also do what the parent does meanwhile */
    TASKS_IN_CHUNKS,
    TASKS_WITHOUT_DATA,
};

struct task_change {
    enum task_cure cure;
    const struct function_profile *site; /* the cure is for the tasks from this line */
    int64_t workers;                     /* or 0 for as many as there were */
};

/* Returns the time from the first task's start to the last one's end, or NaN when out of memory. */
double task_replay_length_s(const struct pool *pool, struct task_change change);
