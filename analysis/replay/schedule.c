#include "analysis/replay/schedule.h"

void schedule_add(struct schedule *schedule, struct task *task)
{
    struct task **heap = schedule->heap;
    size_t place = schedule->ready++;
    for (; place && task->due_ns < heap[(place - 1) / 2]->due_ns; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = task;
}

void schedule_defer_first(struct schedule *schedule)
{
    struct task **heap = schedule->heap;
    struct task *moved = heap[0];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < schedule->ready; place = child) {
        child += child + 1 < schedule->ready && heap[child + 1]->due_ns < heap[child]->due_ns;
        if (heap[child]->due_ns >= moved->due_ns)
            break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
}

void schedule_remove_first(struct schedule *schedule)
{
    schedule->heap[0] = schedule->heap[--schedule->ready];
    schedule_defer_first(schedule);
}

void schedule_put_first_to_sleep(struct schedule *schedule, struct task **wait_queue)
{
    struct task *task = schedule->heap[0];
    schedule_remove_first(schedule);
    *task = (struct task){task->due_ns, *wait_queue, wait_queue};
    *wait_queue = task;
    schedule->asleep++;
}
