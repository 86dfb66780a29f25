/* This module picks which of this process's ranks moves next: the earliest that is not asleep. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

/* A task is a rank, as the schedule sees it. A wait queue is a list of tasks. */
struct task {
    int64_t due_ns;
    struct task *next;       /* in a wait queue, or among the woken */
    struct task **asleep_on; /* the wait queue that it is in, or NULL */
};

struct schedule {
    struct task **heap; /* with room for all */
    size_t ready;
    size_t asleep;
    struct task *woken; /* kept aside, so that the running task stays first in the heap */
};

void schedule_add(struct schedule *schedule, struct task *task);
/*
 * These three act on the first task, when its time has grown, when it has ended, and when it has to
 * wait.
 */
void schedule_defer_first(struct schedule *schedule);
void schedule_remove_first(struct schedule *schedule);
void schedule_put_first_to_sleep(struct schedule *schedule, struct task **wait_queue);

static inline void schedule_wake(struct schedule *schedule, struct task **wait_queue)
{
    while (*wait_queue) {
        struct task *task = *wait_queue;
        *wait_queue = task->next;
        task->next = schedule->woken;
        task->asleep_on = NULL;
        schedule->woken = task;
        schedule->asleep--;
    }
}

/* Returns NULL if no task is ready. */
static inline struct task *schedule_first(struct schedule *schedule)
{
    while (schedule->woken) {
        struct task *task = schedule->woken;
        schedule->woken = task->next;
        schedule_add(schedule, task);
    }
    return schedule->ready ? schedule->heap[0] : NULL;
}

/* Returns when the task after the first is due. */
static inline int64_t schedule_second_ns(const struct schedule *schedule)
{
    if (schedule->ready < 2)
        return INT64_MAX;
    if (schedule->ready == 2)
        return schedule->heap[1]->due_ns;
    return MIN(schedule->heap[1]->due_ns, schedule->heap[2]->due_ns);
}
