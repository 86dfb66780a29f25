#include "analysis/timeline/optimizer_steps.h"

#include <sys/param.h>

enum { MOST_CALLS_FOR_EACH_OPTIMIZER = 4, FEWEST_STEPS = 3 };

const struct function_profile *optimizer_steps_marker(const struct profile *profile)
{
    const struct function_profile *marker = NULL;
    FOR_EACH (function, profile->ranked)
        if (function_steps_optimizer(*function) && (!marker || (*function)->calls > marker->calls))
            marker = *function;
    return marker;
}

/* The marker "Optimizer.step#Adam.step" belongs to the objects that "Adam.__init__" makes. */
static bool makes_optimizer(const struct function_profile *function,
                            const struct function_profile *marker)
{
    const char *class = strchr(marker->name, '#') + 1;
    size_t length = strcspn(class, ".");
    return strncmp(function->name, class, length) == 0 &&
           strcmp(function->name + length, ".__init__") == 0;
}

/*
 * Optimizers may take turns in one loop, or each have a loop. In the first case some call runs once
 * for several of their steps, from the first step to the last. Returns its count, or `calls`.
 */
static int64_t count_turns(const struct rank_timeline *timeline, const struct interval *spans,
                           struct interval loop, int64_t calls, int64_t optimizers)
{
    int64_t steps = 0;
    for (size_t i = 0; i < timeline->nodes.count; i++) {
        int64_t count = timeline->nodes.numbers[NODES_calls][i];
        if (count < FEWEST_STEPS || calls % count || calls / count < optimizers ||
            calls / count > MOST_CALLS_FOR_EACH_OPTIMIZER * optimizers)
            continue;
        int64_t shared_ns = MIN(spans[i].to_ns, loop.to_ns) - MAX(spans[i].from_ns, loop.from_ns);
        if (shared_ns > (loop.to_ns - loop.from_ns) / 4 * 3)
            steps = MAX(steps, count);
    }
    if (!steps)
        return calls;
    return steps;
}

static void widen(struct interval *span, const struct event *event)
{
    if (!span->to_ns)
        span->from_ns = event->end_ns;
    span->to_ns = event->end_ns;
}

int64_t optimizer_steps_count(struct rank_timeline *timeline, const struct thread *thread,
                              const struct function_profile *marker)
{
    int64_t *const *column = timeline->nodes.numbers;
    int64_t calls = 0;
    int64_t optimizers = 0;
    for (int64_t i = 0; i < (int64_t)timeline->nodes.count; i++) {
        const struct function_profile *function = rank_timeline_function(timeline, i);
        if (column[NODES_thread][i] != thread->number)
            continue;
        if (function == marker)
            calls += column[NODES_calls][i];
        else if (makes_optimizer(function, marker))
            optimizers += column[NODES_calls][i];
    }
    if (optimizers < 2)
        return calls;
    struct interval loop = {0};
    struct interval *spans = calloc(timeline->nodes.count + 1, sizeof *spans);
    if (!spans)
        return trace_out_of_memory(timeline->profile->trace);
    events_seek(&timeline->events, thread);
    for (struct event event; events_next(&timeline->events, &event);) {
        widen(&spans[event.node], &event);
        if (rank_timeline_function(timeline, event.node) == marker)
            widen(&loop, &event);
    }
    int64_t steps = count_turns(timeline, spans, loop, calls, optimizers);
    free(spans);
    return steps;
}
