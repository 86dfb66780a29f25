#include "analysis/timeline/counter_curve.h"

#include <math.h>

struct curve {
    double *seen_ns; /* by node */
    double *counts;  /* by node */
    const char *name;
    int64_t step_ns;
    point_visitor *visit;
    void *context;
    bool has_begun;
    int64_t visited_ns;
    int64_t now_ns;
    double value;
};

static void measure(void *context, int64_t node, int64_t start_ns, int64_t end_ns)
{
    ((struct curve *)context)->seen_ns[node] += (double)(end_ns - start_ns);
}

static void add_point(struct curve *curve, int64_t at_ns)
{
    curve->visit(curve->context, curve->name, !curve->has_begun, at_ns, llround(curve->value));
    curve->has_begun = true;
    curve->visited_ns = at_ns;
}

static void draw(void *context, int64_t node, int64_t start_ns, int64_t end_ns)
{
    struct curve *curve = context;
    if (!curve->has_begun)
        add_point(curve, start_ns);
    curve->value += curve->counts[node] * (double)(end_ns - start_ns) / curve->seen_ns[node];
    curve->now_ns = end_ns;
    if (end_ns - curve->visited_ns > curve->step_ns)
        add_point(curve, end_ns);
}

/*
 * Paths that the timeline lacks leave their counts to their callers. Returns false if there are no
 * counts.
 */
static bool assign_counts(struct curve *curve, const struct rows *nodes, const struct rows *counts,
                          const struct thread *thread, int64_t counter)
{
    bool any = false;
    memset(curve->counts, 0, nodes->count * sizeof *curve->counts);
    for (size_t i = 0; i < counts->count; i++) {
        int64_t node = counts->numbers[NODE_COUNTS_node][i];
        if (counts->numbers[NODE_COUNTS_counter][i] != counter ||
            nodes->numbers[NODES_thread][node] != thread->number)
            continue;
        while (node >= 0 && !(curve->seen_ns[node] > 0))
            node = nodes->numbers[NODES_parent][node];
        any |= node >= 0;
        if (node >= 0)
            curve->counts[node] += (double)counts->numbers[NODE_COUNTS_exclusive][i];
    }
    return any;
}

bool counter_curves_walk(struct rank_timeline *timeline, const struct thread *thread,
                         int64_t step_ns, point_visitor *visit, void *context)
{
    struct trace *trace = timeline->profile->trace;
    size_t nodes = timeline->nodes.count;
    /* The whole run's counts, spread over a thinned timeline, would give rates that are too high.
     */
    if (!trace_rank_rows(trace, TABLE_NODE_COUNTS, thread->rank) ||
        trace_rank_rows(trace, TABLE_HOLES, thread->rank))
        return true;
    double *room = calloc(2 * nodes + 1, sizeof *room);
    if (!room)
        return trace_out_of_memory(trace);
    struct rows counters = {0};
    struct rows counts = {0};
    const struct curve blank = {.seen_ns = room,
                                .counts = room + nodes,
                                .name = NULL,
                                .step_ns = step_ns,
                                .visit = visit,
                                .context = context};
    struct curve curve = blank;
    bool well =
        trace_read_rank(trace, TABLE_COUNTERS, thread->rank, &counters) &&
        trace_read_rank(trace, TABLE_NODE_COUNTS, thread->rank, &counts) &&
        trace_check_range(trace, TABLE_NODE_COUNTS, &counts, NODE_COUNTS_node, 0, (int64_t)nodes) &&
        segments_walk(timeline, thread, INTERVAL_ALL, (struct segment_visitor){&curve, measure});
    for (size_t i = 0; i < counters.count && well; i++) {
        curve = blank;
        curve.name = rows_text(&counters, COUNTERS_name, i);
        if (!assign_counts(&curve, &timeline->nodes, &counts, thread, (int64_t)i))
            continue;
        well =
            segments_walk(timeline, thread, INTERVAL_ALL, (struct segment_visitor){&curve, draw});
        add_point(&curve, curve.now_ns);
    }
    rows_free(&counters);
    rows_free(&counts);
    free(room);
    return well;
}
