/* Which of this process's ranks moves next: the earliest of those that need not wait for news. */
#ifndef MPYPROF_SCHEDULE_H
#define MPYPROF_SCHEDULE_H

#include <stddef.h>
#include <stdint.h>

struct turn {
    int64_t due_ns;
    struct turn *next;       /* among sleepers, or the woken */
    struct turn **asleep_on; /* the list that it is in, or NULL */
};

struct schedule {
    struct turn **heap; /* with room for all */
    size_t ready, asleep;
    struct turn *woken; /* and not yet in the heap, which stays as it is during a move */
};

void schedule_add(struct schedule *schedule, struct turn *turn);
/* The first one's time has moved on; or it is over; or it waits. */
void schedule_defer_first(struct schedule *schedule);
void schedule_remove_first(struct schedule *schedule);
void schedule_put_first_to_sleep(struct schedule *schedule, struct turn **sleepers);

static inline void schedule_wake(struct schedule *schedule, struct turn **sleepers)
{
    for (struct turn *turn; (turn = *sleepers); schedule->asleep--) {
        *sleepers = turn->next;
        *turn = (struct turn){turn->due_ns, schedule->woken, NULL};
        schedule->woken = turn;
    }
}

/* NULL if none is ready. */
static inline struct turn *schedule_first(struct schedule *schedule)
{
    for (struct turn *turn; (turn = schedule->woken);) {
        schedule->woken = turn->next;
        schedule_add(schedule, turn);
    }
    return schedule->ready ? schedule->heap[0] : NULL;
}

/* When the next but one is due. */
static inline int64_t schedule_second_ns(const struct schedule *schedule)
{
    int64_t left_ns = schedule->ready > 1 ? schedule->heap[1]->due_ns : INT64_MAX,
            right_ns = schedule->ready > 2 ? schedule->heap[2]->due_ns : INT64_MAX;
    return left_ns < right_ns ? left_ns : right_ns;
}

#endif
