#include "analysis/timeline/segments.h"

#include "analysis/timeline/holes.h"

#include <sys/param.h>

struct walk {
    struct rank_timeline *timeline;
    const struct thread *thread;
    struct interval interval;
    struct segment_visitor visitor;
    ARRAY(int64_t) stack;
    int64_t now_ns;
    bool only_sampled; /* a sample then also stands for any gap before it */
    bool has_sample;
    struct event sample; /* the first that ends after `now_ns` */
    interval_set holes;
    interval_set stalls;
};

bool rank_timeline_open(struct rank_timeline *timeline, const struct profile *profile, int64_t rank)
{
    *timeline = (struct rank_timeline){.profile = profile};
    events_open(&timeline->events, profile->trace, rank, 1);
    return trace_read_nodes(profile->trace, rank, &timeline->nodes) &&
           events_list_threads(profile->trace, rank, &timeline->threads);
}

void rank_timeline_close(struct rank_timeline *timeline)
{
    events_close(&timeline->events);
    rows_free(&timeline->nodes);
    free(timeline->threads.items);
}

static void take_sample(struct walk *walk)
{
    const int64_t *threads = walk->timeline->nodes.numbers[NODES_thread];
    do
        walk->has_sample = events_next_sample(&walk->timeline->events, INT64_MAX, &walk->sample);
    while (walk->has_sample && threads[walk->sample.node] != walk->thread->number);
    if (walk->has_sample && walk->visitor.on_event &&
        interval_holds(walk->interval, walk->sample.end_ns))
        walk->visitor.on_event(walk->visitor.context, &walk->sample);
}

/* Within a hole, the innermost call is known only in a stall. */
static void emit_known_parts(struct walk *walk, int64_t node, int64_t until_ns)
{
    for (int64_t from_ns = walk->now_ns, to_ns; from_ns < until_ns; from_ns = to_ns) {
        to_ns = MIN(until_ns, MIN(interval_set_next_edge(&walk->holes, from_ns),
                                  interval_set_next_edge(&walk->stalls, from_ns)));
        if (!interval_set_holds(&walk->holes, from_ns) ||
            interval_set_holds(&walk->stalls, from_ns))
            walk->visitor.on_segment(walk->visitor.context, node, from_ns, to_ns);
    }
}

static void emit_segment(struct walk *walk, int64_t node, int64_t until_ns)
{
    if (until_ns <= walk->now_ns)
        return;
    if (node >= 0 && walk->holes.count)
        emit_known_parts(walk, node, until_ns);
    else if (node >= 0)
        walk->visitor.on_segment(walk->visitor.context, node, walk->now_ns, until_ns);
    walk->now_ns = until_ns;
}

static bool is_sampled_within(const struct rows *nodes, int64_t node, int64_t outer)
{
    if (!(nodes->numbers[NODES_flags][node] & NODE_SAMPLED))
        return false;
    while (node > outer)
        node = nodes->numbers[NODES_parent][node];
    return node == outer;
}

static void advance(struct walk *walk, int64_t until_ns)
{
    int64_t running = -1;
    if (walk->stack.count)
        running = walk->stack.items[walk->stack.count - 1];
    for (const struct event *sample = &walk->sample; walk->has_sample; take_sample(walk)) {
        if (sample->end_ns > walk->now_ns &&
            is_sampled_within(&walk->timeline->nodes, sample->node, running)) {
            if (!walk->only_sampled)
                emit_segment(walk, running, MIN(sample->start_ns, until_ns));
            emit_segment(walk, sample->node, MIN(sample->end_ns, until_ns));
        }
        if (sample->end_ns > until_ns)
            break;
    }
    emit_segment(walk, running, until_ns);
}

/* One event stands for many polls and spans the work between them, so only part is polling. */
static void leave_polls(struct walk *walk, const struct event *event, int64_t at_ns)
{
    int64_t *const *column = walk->timeline->nodes.numbers;
    int64_t node = event->node;
    double call_ns = (double)column[NODES_inclusive_ns][node] / (double)column[NODES_calls][node];
    double share = call_ns * (double)event->calls / (double)(event->end_ns - event->start_ns);
    if (share >= 0 && share < 1)
        at_ns = walk->now_ns + (int64_t)(share * (double)(at_ns - walk->now_ns));
    emit_segment(walk, node, at_ns);
}

static void visit(void *context, const struct event *event, bool enters, int64_t at_ns)
{
    struct walk *walk = context;
    if (!enters && event->calls > 1)
        leave_polls(walk, event, at_ns);
    else
        advance(walk, at_ns);
    if (enters && !ARRAY_PUSH(walk->stack, event->node))
        trace_out_of_memory(walk->timeline->profile->trace);
    walk->stack.count -= !enters && walk->stack.count;
    if (enters && event->calls && walk->visitor.on_event)
        walk->visitor.on_event(walk->visitor.context, event);
}

bool segments_walk(struct rank_timeline *timeline, const struct thread *thread,
                   struct interval interval, struct segment_visitor visitor)
{
    const struct profile *profile = timeline->profile;
    int64_t *const *facts = profile->rank_rows.numbers;
    int64_t start_ns = facts[RANKS_start_ns][thread->rank];
    struct walk walk = {.timeline = timeline,
                        .thread = thread,
                        .interval = interval,
                        .visitor = visitor,
                        .now_ns = MAX(interval.from_ns, start_ns),
                        .only_sampled = thread->is_main && !(profile->facts.mode & MODE_TRACE) &&
                                        !facts[RANKS_paused_ns][thread->rank]};
    timeline->events.next_sample = 0;
    take_sample(&walk);
    bool well = holes_read(&walk.holes, profile->trace, thread) &&
                holes_read_stalls(&walk.stalls, profile->trace, thread) &&
                nesting_walk(&timeline->events, thread, interval, visit, &walk);
    advance(&walk, interval.to_ns);
    free(walk.stack.items);
    free(walk.holes.items);
    free(walk.stalls.items);
    return well && !profile->trace->failure.text[0];
}

struct frame_walk {
    struct rank_timeline *timeline;
    frame_visitor *visit;
    void *context;
    int64_t node;
    int64_t now_ns;
    ARRAY(int64_t) entered;
};

static void move_to(struct frame_walk *frame_walk, int64_t node, int64_t at_ns)
{
    const int64_t *parents = frame_walk->timeline->nodes.numbers[NODES_parent];
    for (int64_t from = frame_walk->node, to = node; from != to;) {
        if (from > to) {
            frame_walk->visit(frame_walk->context, from, false, at_ns);
            from = parents[from];
        } else {
            if (!ARRAY_PUSH(frame_walk->entered, to))
                trace_out_of_memory(frame_walk->timeline->profile->trace);
            to = parents[to];
        }
    }
    while (frame_walk->entered.count)
        frame_walk->visit(frame_walk->context,
                          frame_walk->entered.items[--frame_walk->entered.count], true, at_ns);
    frame_walk->node = node;
}

static void follow(void *context, int64_t node, int64_t start_ns, int64_t end_ns)
{
    struct frame_walk *frame_walk = context;
    if (start_ns > frame_walk->now_ns)
        move_to(frame_walk, -1, frame_walk->now_ns);
    move_to(frame_walk, node, start_ns);
    frame_walk->now_ns = end_ns;
}

bool segments_walk_frames(struct rank_timeline *timeline, const struct thread *thread,
                          struct interval interval, frame_visitor *visitor, void *context)
{
    struct frame_walk frame_walk = {
        .timeline = timeline, .visit = visitor, .context = context, .node = -1};
    bool well =
        segments_walk(timeline, thread, interval, (struct segment_visitor){&frame_walk, follow});
    move_to(&frame_walk, -1, frame_walk.now_ns);
    free(frame_walk.entered.items);
    return well;
}

static void count_segment(void *context, int64_t node, int64_t start_ns, int64_t end_ns)
{
    ((struct rows *)context)->numbers[NODES_exclusive_ns][node] += end_ns - start_ns;
}

static void count_event(void *context, const struct event *event)
{
    struct rows *sums = context;
    sums->numbers[NODES_calls][event->node] += event->calls;
    sums->numbers[NODES_samples][event->node] += !event->calls;
}

bool segments_limit_nodes(struct rank_timeline *timeline, struct interval interval)
{
    struct rows sums = {0};
    struct rows *nodes = &timeline->nodes;
    bool well = rows_make(timeline->profile->trace, TABLE_NODES, nodes->count, &sums);
    for (size_t i = 0; i < timeline->threads.count && well; i++)
        well = segments_walk(timeline, &timeline->threads.items[i], interval,
                             (struct segment_visitor){&sums, count_segment, count_event});
    for (size_t i = nodes->count; well && i-- > 0;) {
        int64_t parent = nodes->numbers[NODES_parent][i];
        sums.numbers[NODES_inclusive_ns][i] += sums.numbers[NODES_exclusive_ns][i];
        if (parent >= 0) {
            sums.numbers[NODES_inclusive_ns][parent] += sums.numbers[NODES_inclusive_ns][i];
            sums.numbers[NODES_samples][parent] += sums.numbers[NODES_samples][i];
        }
    }
    static const int columns[] = {NODES_calls, NODES_samples, NODES_inclusive_ns,
                                  NODES_exclusive_ns};
    for (size_t i = 0; i < COUNT_OF(columns) && well && nodes->count; i++)
        memcpy(nodes->numbers[columns[i]], sums.numbers[columns[i]],
               nodes->count * sizeof(int64_t));
    rows_free(&sums);
    return well;
}
