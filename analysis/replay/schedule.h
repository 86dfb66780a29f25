/* Picks which of this process's ranks moves next: the earliest that is not asleep. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A rank, as the schedule sees it. A wait queue is a list of these. */
struct task {
    int64_t due_ns;
    struct task *next;       /* in a wait queue, or among the woken */
    struct task **asleep_on; /* the wait queue that it is in, or NULL */
};

struct schedule {
    struct task **heap; /* with room for all */
    size_t ready, asleep;
    struct task *woken; /* kept aside, so that the running task stays first in the heap */
};

void schedule_add(struct schedule *schedule, struct task *task);
/* For the first task: its time has grown, or it has ended, or it has to wait. */
void schedule_defer_first(struct schedule *schedule);
void schedule_remove_first(struct schedule *schedule);
void schedule_put_first_to_sleep(struct schedule *schedule, struct task **wait_queue);

static inline void schedule_wake(struct schedule *schedule, struct task **wait_queue)
{
    for (struct task *task; (task = *wait_queue); schedule->asleep--) {
        *wait_queue = task->next;
        *task = (struct task){task->due_ns, schedule->woken, NULL};
        schedule->woken = task;
    }
}

/* NULL if none is ready. */
static inline struct task *schedule_first(struct schedule *schedule)
{
    for (struct task *task; (task = schedule->woken);) {
        schedule->woken = task->next;
        schedule_add(schedule, task);
    }
    return schedule->ready ? schedule->heap[0] : NULL;
}

/* When the task after the first is due. */
static inline int64_t schedule_second_ns(const struct schedule *schedule)
{
    int64_t left_ns = schedule->ready > 1 ? schedule->heap[1]->due_ns : INT64_MAX,
            right_ns = schedule->ready > 2 ? schedule->heap[2]->due_ns : INT64_MAX;
    return left_ns < right_ns ? left_ns : right_ns;
}
