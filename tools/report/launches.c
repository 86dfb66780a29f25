/*
 * This file prints the arrows from the calls that launch work on a GPU to the work itself, for one
 * rank of the timeline.
 */
#include "tools/report/report.h"

#include <sys/param.h>

struct launch_walk {
    struct report *report;
    struct rank_timeline *timeline;
    uint64_t stride;     /* one launch in so many is kept */
    struct map launches; /* a struct moment, by process and correlation id */
};

static void visit(struct launch_walk *walk, const struct thread *thread, const struct event *event,
                  const struct operation *operation)
{
    uint64_t key = hash_add((uint64_t)thread->pid, (uint64_t)operation->request);
    struct moment *launch = (struct moment *)(uintptr_t)map_get(&walk->launches, key);
    if (operation->kind == OPERATION_LAUNCH && key % walk->stride == 0) {
        launch = map_find_or_make(&walk->launches, key, sizeof *launch);
        if (launch)
            *launch = (struct moment){thread->rank, thread->number, event->start_ns};
    } else if (operation->kind == OPERATION_DEVICE_WORK && launch && launch->rank >= 0) {
        const int64_t numbers[] = {thread->rank, launch->thread, launch->ns,
                                   thread->rank, thread->number, event->start_ns - launch->ns};
        json_integers(&walk->report->json, NULL, numbers, COUNT_OF(numbers));
        launch->rank = -1; /* a graph's further kernels get none */
    }
}

void report_print_launches(struct report *report, struct rank_timeline *timeline, int64_t most)
{
    struct events *events = &timeline->events;
    int64_t on_devices = 0;
    FOR_EACH (thread, timeline->threads)
        if (thread->name[0])
            on_devices += thread->operations;
    struct launch_walk walk = {.report = report,
                               .timeline = timeline,
                               .stride = (uint64_t)(MAX(on_devices, 0) / most + 1)};
    json_open(&report->json, "launches", '[');
    for (int of_devices = 0; of_devices < 2; of_devices++) {
        FOR_EACH (thread, timeline->threads) {
            struct event event;
            struct operation operation;
            events_seek(events, thread);
            while ((thread->name[0] != '\0') == of_devices && events_next(events, &event))
                if (event.operations && events_operation(events, &event, 0, &operation))
                    visit(&walk, thread, &event, &operation);
        }
    }
    json_close(&report->json, ']');
    map_free_with_blocks(&walk.launches);
}
