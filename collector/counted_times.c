/*
 * This file gives a time to calls that were only counted. Their sampled time comes out of their
 * timed caller's own time, and the cost of counting them is taken out of both.
 */
#include "collector/estimated_calls.h"

#include <math.h>

struct flow {
    double sampled_ticks; /* of the counted calls that it made, directly or through other ones */
    double owed_ticks;    /* overhead that its callees were too short to hold */
    int64_t added_ticks;
    int64_t removed_ticks;
};

static bool is_counted(const struct process_node *node)
{
    return node->data->flags & NODE_COUNTED;
}

static double sampled_ticks(const struct process *process, const struct process_node *node)
{
    if (!is_counted(node))
        return 0;
    double most = (double)process->end_ticks - (double)process->header->first.ticks;
    return fmax(fmin((double)node->data->bytes, most), 0);
}

/*
 * Turns each node's `sampled_ticks` into the share of those ticks for which its timed caller has
 * the time.
 */
static void share_out(struct process *process, struct flow *flows)
{
    for (size_t i = process->nodes.count; i-- > 0;) {
        const struct process_node *node = &process->nodes.items[i];
        if (is_counted(node) && node->parent >= 0)
            flows[node->parent].sampled_ticks +=
                flows[i].sampled_ticks + sampled_ticks(process, node);
    }
    for (size_t i = 0; i < process->nodes.count; i++) {
        const struct process_node *node = &process->nodes.items[i];
        double *share = &flows[i].sampled_ticks;
        if (is_counted(node))
            *share = node->parent < 0 ? 1 : flows[node->parent].sampled_ticks;
        else if (*share > 0)
            *share = fmin(fmax((double)node->data->exclusive_ticks, 0) / *share, 1);
    }
}

static void settle(struct process *process, size_t index, struct flow *flows)
{
    const struct process_node *node = &process->nodes.items[index];
    struct spool_node *data = node->data;
    struct flow *flow = &flows[index];
    if (is_counted(node)) {
        int64_t own_ticks = (int64_t)(flow->sampled_ticks * sampled_ticks(process, node));
        data->bytes = 0;
        data->exclusive_ticks += own_ticks;
        flow->added_ticks += own_ticks;
        data->inclusive_ticks += flow->added_ticks;
        /* A folded node's callers are not known, so their totals could not give up its cost. */
        if (!(data->flags & NODE_FOLDED))
            flow->owed_ticks += (double)data->calls * process->header->counted_call_cost_ticks;
    } else {
        data->exclusive_ticks -= flow->added_ticks;
        flow->added_ticks = 0;
    }
    int64_t paid_ticks = (int64_t)fmax(fmin(flow->owed_ticks, (double)data->exclusive_ticks), 0);
    data->exclusive_ticks -= paid_ticks;
    flow->removed_ticks += paid_ticks;
    data->inclusive_ticks -= flow->removed_ticks;
    if ((is_counted(node) || flow->removed_ticks) &&
        data->startup_ticks > data->inclusive_ticks - data->comm_ticks)
        data->startup_ticks = data->inclusive_ticks - data->comm_ticks;
    if (node->parent < 0)
        return;
    flows[node->parent].added_ticks += flow->added_ticks;
    flows[node->parent].removed_ticks += flow->removed_ticks;
    if (is_counted(node))
        flows[node->parent].owed_ticks += flow->owed_ticks - (double)paid_ticks;
}

bool process_time_counted_calls(struct process *process)
{
    bool any = false;
    FOR_EACH (node, process->nodes)
        any |= is_counted(node);
    if (!any)
        return true;
    struct flow *flows = calloc(process->nodes.count, sizeof *flows);
    if (!flows)
        return false;
    share_out(process, flows);
    for (size_t i = process->nodes.count; i-- > 0;)
        settle(process, i, flows);
    free(flows);
    return estimated_calls_add(process);
}
