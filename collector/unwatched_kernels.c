#include "collector/unwatched_kernels.h"

#include <sys/param.h>

/* A walk goes through the spool's list, which damage may have made a circle. Zero-initialise it. */
struct walk {
    const struct spool_unwatched *row;
    size_t rows_seen;
};

static bool is_sound(const struct process *process, const struct spool_unwatched *row)
{
    /* The bound is generous, since a running process goes on while it is copied. */
    double most = 2 * ((double)process->end_ticks - (double)process->header->first.ticks) + 1e11;
    int32_t node = process_node_at(process, row->node);
    if (node < 0 ||
        process_kind(process, process->nodes.items[node].data->function) != FUNCTION_KERNEL)
        return false;
    bool has_sound_calls = row->calls >= 0 && (double)row->calls < most;
    bool has_sound_ticks = row->ticks >= 0 && (double)row->ticks < most && row->startup_ticks >= 0;
    return has_sound_calls && has_sound_ticks;
}

static bool walk_on(struct walk *walk, const struct process *process)
{
    do {
        uint32_t offset = walk->row ? walk->row->next : process->header->unwatched_kernels;
        walk->row = process_at(process, offset, 1, sizeof *walk->row);
        walk->rows_seen++;
        if (!walk->row || walk->rows_seen > process->size_bytes / sizeof *walk->row)
            return false;
    } while (!is_sound(process, walk->row));
    return true;
}

static double ns_per_tick(const struct process *process)
{
    return clock_pairs_ns_per_tick(process->header->first, process->header->last);
}

/*
 * Takes up to `ticks` from a caller's own time, and returns how much it got. A caller whose own
 * time is an estimate may have been given too little, and then gets the rest from its own caller.
 */
static int64_t take_from_callers(struct process *process, int32_t caller, int64_t ticks)
{
    int64_t taken_ticks = 0;
    for (int32_t giver = caller; giver >= 0 && taken_ticks < ticks;) {
        const struct process_node *node = &process->nodes.items[giver];
        int64_t given_ticks = MIN(MAX(node->data->exclusive_ticks, 0), ticks - taken_ticks);
        node->data->exclusive_ticks -= given_ticks;
        taken_ticks += given_ticks;
        for (int32_t below = caller; below != giver; below = process->nodes.items[below].parent)
            process->nodes.items[below].data->inclusive_ticks += given_ticks;
        if (!(node->data->flags & (NODE_COUNTED | NODE_CALLS_ESTIMATED)))
            break;
        giver = node->parent;
    }
    return taken_ticks;
}

static void add_row(struct process *process, const struct spool_unwatched *row)
{
    struct spool_node *node = process->nodes.items[process_node_at(process, row->node)].data;
    int32_t caller = process_node_at(process, row->caller);
    int64_t ticks = row->ticks;
    if (caller >= 0)
        ticks = take_from_callers(process, caller, row->ticks);
    node->flags |= NODE_CALLS_ESTIMATED;
    node->calls += row->calls;
    node->inclusive_ticks += ticks;
    node->exclusive_ticks += ticks;
    if (process->header->init_ticks)
        node->startup_ticks += MIN(row->startup_ticks, ticks);
}

/* A path with tiny calls of a routine that was switched off may have had more, all unwatched. */
static void mark_other_paths(struct process *process, const bool *was_off)
{
    double tiny_ticks = SPOOL_TINY_KERNEL_NS / ns_per_tick(process);
    FOR_EACH (node, process->nodes)
        if (was_off[node->data->function] &&
            (double)node->data->inclusive_ticks < (double)node->data->calls * tiny_ticks)
            node->data->flags |= NODE_CALLS_ESTIMATED;
}

static bool add_rows(struct process *process)
{
    bool *was_off = calloc(process->functions.count + 1, sizeof *was_off);
    if (!was_off)
        return false;
    for (struct walk walk = {0}; walk_on(&walk, process);) {
        add_row(process, walk.row);
        was_off[process->nodes.items[process_node_at(process, walk.row->node)].data->function] =
            true;
    }
    mark_other_paths(process, was_off);
    free(was_off);
    return true;
}

static void mark_callers(struct process *process)
{
    for (size_t i = process->nodes.count; i-- > 0;) {
        const struct process_node *node = &process->nodes.items[i];
        if (node->parent >= 0 && (unwatched_kernels_include(process, node->data) ||
                                  (node->data->flags & NODE_FLOPS_ESTIMATED)))
            process->nodes.items[node->parent].data->flags |= NODE_FLOPS_ESTIMATED;
    }
}

bool unwatched_kernels_add(struct process *process)
{
    if (process->header->unwatched_kernels && !add_rows(process))
        return false;
    /* A fold has no rows, but its nodes may be estimates already. */
    mark_callers(process);
    return true;
}

static double count_unwatched(const struct process *process)
{
    double calls = 0;
    for (struct walk walk = {0}; walk_on(&walk, process);)
        calls += (double)walk.row->calls;
    return calls;
}

double unwatched_kernels_timed_share(const struct process *process)
{
    double unwatched = count_unwatched(process);
    if (unwatched <= 0)
        return 1;
    double calls = 0;
    FOR_EACH (node, process->nodes)
        if (unwatched_kernels_include(process, node->data))
            calls += (double)node->data->calls;
    if (calls > unwatched)
        return 1 - unwatched / calls;
    return 0;
}

double unwatched_kernels_cost_ticks(const struct process *process)
{
    return count_unwatched(process) * SPOOL_UNWATCHED_KERNEL_NS / ns_per_tick(process);
}
