/*
 * This module logs the process's part in pools: which pools it has made, what it has submitted to
 * them, and which tasks its threads have run. The first rows are exact. Later ones each stand for
 * the short tasks of a stretch that lengthens with the pool's age, so the log grows with the
 * logarithm of the time. Any thread may call, and none of this is safe in a signal handler.
 */
#pragma once

#include "lib/record/tracks/track.h"

/* A thread that runs a pool's tasks. Only that thread uses it. Zero-initialise it. */
struct task_log_worker {
    struct spool_pool *member; /* NULL unless it works for a pool */
    struct spool_task *latest; /* the row that holds its latest task, or NULL */
    struct spool_task running;
    int64_t processor_ns; /* the latest reading of its processor time */
    int64_t processor_ticks;
};

/*
 * Notes a pool. `handle` is what this process knows it by, and may have been an earlier pool's.
 * Without an id, the pool gets one that is unique within the rank.
 */
void task_log_open(uint64_t handle, struct spool_pool pool);
/* The id of the pool that has this handle, or 0. */
uint64_t task_log_find(uint64_t handle);
/* Without a key, the submission gets its number in the pool's order. */
void task_log_submit(uint64_t handle, struct spool_submission submission, bool has_key);

void task_log_join(struct task_log_worker *worker, const struct track *track,
                   struct spool_pool pool);
/* The caller has set the function, keys and bytes of `worker->running`. */
void task_log_begin(struct task_log_worker *worker);
/* Does nothing unless a task has begun. */
void task_log_end(struct task_log_worker *worker);

/* This is called in the child of a fork. */
void task_log_leave_parent(void);
