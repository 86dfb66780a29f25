#include "analysis/workers/gil_groups.h"

#include <math.h>

#define WORKER_SHARE 0.15 /* a share of a thread's time outside MPI and waits for the GIL */
/* The main thread needs a larger share, since it also hands work out and watches it. */
#define MAIN_WORKER_SHARE 0.3
#define NEGLIGIBLE_SHARE 0.02 /* a share of the busiest thread's computing */
enum {
    MOST_EVENTS = 4000000,      /* with more events, the longest life stands for the span */
    REGULAR_COMMUNICATIONS = 10 /* more than starting and ending a job takes */
};

typedef ARRAY(struct interval) interval_list;

bool thread_is_worker(const struct thread_time *time)
{
    if (time->role == THREAD_MAIN)
        return time->active_s > MAIN_WORKER_SHARE * (time->active_s + time->inactive_s);
    /* A pool's thread is judged by its tasks. */
    double inactive_s = time->role == THREAD_OF_POOL ? time->inactive_in_code_s : time->inactive_s;
    return thread_time_computing_s(time) > WORKER_SHARE * (time->active_s + inactive_s);
}

static bool add_outermost_calls(interval_list *calls, struct rank_timeline *timeline,
                                const struct thread *thread)
{
    struct event event;
    events_seek(&timeline->events, thread);
    while (events_next(&timeline->events, &event)) {
        struct interval call = {.from_ns = event.start_ns, .to_ns = event.end_ns};
        if (timeline->nodes.numbers[NODES_parent][event.node] < 0 && !ARRAY_PUSH(*calls, call))
            return trace_out_of_memory(timeline->profile->trace);
    }
    return !timeline->profile->trace->failure.text[0];
}

static int earliest_first(const void *left, const void *right)
{
    const struct interval *a = left;
    const struct interval *b = right;
    return ORDER(a->from_ns, b->from_ns);
}

static double covered_s(interval_list *calls)
{
    double covered_ns = 0;
    int64_t reached_ns = INT64_MIN;
    SORT(*calls, earliest_first);
    FOR_EACH (call, *calls) {
        covered_ns += fmax((double)call->to_ns - (double)MAX(call->from_ns, reached_ns), 0);
        reached_ns = MAX(reached_ns, call->to_ns);
    }
    return covered_ns / 1e9;
}

static void widen(struct interval *extent, struct interval part)
{
    extent->from_ns = MIN(extent->from_ns, part.from_ns);
    extent->to_ns = MAX(extent->to_ns, part.to_ns);
}

/* Without any worker, the span is that of all the other threads. It may have gaps in its extent. */
static bool find_span(struct gil_group *group, struct rank_timeline *timeline,
                      struct interval *extent)
{
    bool has_worker = false;
    int64_t events = 0;
    FOR_EACH (other, group->others) {
        has_worker |= thread_is_worker(*other);
        events += (*other)->thread->events;
    }
    interval_list calls = {0};
    bool well = true;
    FOR_EACH (other, group->others) {
        if (has_worker && !thread_is_worker(*other))
            continue;
        group->span_s = fmax(group->span_s, (*other)->life_s);
        widen(extent, (*other)->sampled);
        if (well && events <= MOST_EVENTS)
            well = add_outermost_calls(&calls, timeline, (*other)->thread);
    }
    group->span_s = fmax(group->span_s, covered_s(&calls));
    FOR_EACH (call, calls)
        widen(extent, *call);
    if (extent->from_ns > extent->to_ns)
        *extent = INTERVAL_ALL;
    free(calls.items);
    return well;
}

/* The main thread is taken to have waited within the span, as far as its samples allow. */
static void limit_main_thread(struct gil_group *group, const struct line_samples *samples,
                              struct interval extent)
{
    struct thread_time *main = &group->main;
    double comm_s = 0;
    double comm_within_s = 0;
    FOR_EACH (sample, samples->list) {
        if (sample->thread != main->thread->number)
            continue;
        double within_s = sample->time_s * line_sample_share_within(sample, extent);
        if (thread_sample_is_inactive(sample))
            main->inactive_s -= sample->time_s - within_s;
        else if (line_sample_is_useful(sample))
            main->active_s -= sample->time_s - within_s;
        if (sample->state == SAMPLE_COMMUNICATING) {
            comm_s += sample->time_s;
            comm_within_s += within_s;
        }
    }
    if (comm_s > 0)
        main->comm_s *= comm_within_s / comm_s;
    double rest_s = group->span_s;
    double *parts[] = {&main->gil_s, &main->inactive_s, &main->comm_s, &main->active_s};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        *parts[i] = fmin(fmax(*parts[i], 0), rest_s);
        rest_s -= *parts[i];
    }
    main->life_s = group->span_s;
    main->io_s = 0;
    main->blocked_holding_s = fmin(main->blocked_holding_s, main->active_s);
}

bool gil_group_form(struct gil_group *group, struct rank_timeline *timeline,
                    const struct line_samples *samples, const struct thread_time *times,
                    size_t count)
{
    *group = (struct gil_group){.pid = times->thread->pid};
    double most_s = 0;
    for (const struct thread_time *time = times; time < times + count; time++)
        most_s = fmax(most_s, thread_time_computing_s(time));
    for (const struct thread_time *time = times; time < times + count; time++) {
        bool computes = time->runs_python && time->role != THREAD_FEEDER &&
                        thread_time_computing_s(time) > NEGLIGIBLE_SHARE * most_s;
        if (time->role == THREAD_MAIN)
            group->main = *time;
        else if (computes && !ARRAY_PUSH(group->others, time))
            return trace_out_of_memory(timeline->profile->trace);
    }
    struct interval extent = {.from_ns = INT64_MAX, .to_ns = INT64_MIN};
    if (!find_span(group, timeline, &extent))
        return false;
    if (group->main.thread)
        limit_main_thread(group, samples, extent);
    group->main_communicates =
        timeline->profile->facts.ranks > 1 && group->main.communications >= REGULAR_COMMUNICATIONS;
    return true;
}

void gil_group_free(struct gil_group *group)
{
    free(group->others.items);
}
