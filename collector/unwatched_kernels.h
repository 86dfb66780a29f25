/*
 * This module applies the estimates for calls of kernels that went unwatched
 * (sources/blas/kernel_budget.h). While the program runs, the time of such calls counts as their
 * callers' own.
 */
#pragma once

#include "collector/process.h"

/*
 * Adds the estimates to their nodes, out of the callers' time. Call it once the callers' time is
 * settled.
 */
bool unwatched_kernels_add(struct process *process);

/* Returns the share that was timed, of the calls that the process's estimated kernels count. */
double unwatched_kernels_timed_share(const struct process *process);
/* Returns what the unwatched calls have cost. */
double unwatched_kernels_cost_ticks(const struct process *process);

static inline bool unwatched_kernels_include(const struct process *process,
                                             const struct spool_node *node)
{
    return (node->flags & NODE_CALLS_ESTIMATED) &&
           process_kind(process, node->function) == FUNCTION_KERNEL;
}

/*
 * Returns the shortest call of this node that stays on the timeline, or 0. An estimated kernel's
 * tiny calls are left out, since the timeline has them only from before they were switched off.
 */
static inline int64_t unwatched_kernels_shortest_listed_ns(const struct process *process,
                                                           int32_t node)
{
    if (unwatched_kernels_include(process, process->nodes.items[node].data))
        return SPOOL_TINY_KERNEL_NS;
    return 0;
}
