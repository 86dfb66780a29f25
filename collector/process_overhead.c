/* This file estimates what recording has cost a process, from its counts and its calibration. */
#include "collector/estimated_calls.h"
#include "collector/process.h"
#include "collector/unwatched_kernels.h"

#include <string.h>

/*
 * A path that runs every WARM_INTERVAL_NS is in the nearest cache, and a path that runs every
 * COLD_INTERVAL_NS is in no cache.
 */
enum { WARM_INTERVAL_NS = 1000, COLD_INTERVAL_NS = 10000000 };
enum { COLD_CALL_NS = 180 }; /* a cold call's cache misses, as measured on pandas and Dedalus */

static double bits_in(double value)
{
    if (value < 2)
        return 1;
    if (value < 1e18)
        return 64 - __builtin_clzll((uint64_t)value);
    return 64;
}

/*
 * Calibration repeats one call, so it sees no cache miss. Misses grow with the time between calls.
 */
static double cache_miss_ticks(const struct process *process, int64_t calls)
{
    const struct spool_header *header = process->header;
    double ns_per_tick = clock_pairs_ns_per_tick(header->first, header->last);
    double life_ns = ((double)process->end_ticks - (double)header->first.ticks) * ns_per_tick;
    double coldness = (bits_in(life_ns / ((double)calls + 1)) - bits_in(WARM_INTERVAL_NS)) /
                      (bits_in(COLD_INTERVAL_NS) - bits_in(WARM_INTERVAL_NS));
    if (coldness < 0)
        return 0;
    double miss_ns = COLD_CALL_NS;
    if (coldness < 1)
        miss_ns *= coldness;
    return miss_ns / ns_per_tick;
}

/*
 * The nodes' counts include calls that went unheard and cost nothing, so this corrects for them.
 * The cost of watching was timed.
 */
static double switched_off_ticks(const struct process *process)
{
    const struct spool_header *header = process->header;
    double ticks = (double)header->unseen_frames_ticks + (double)header->watching_ticks;
    struct watched_walk walk = {0};
    while (estimated_calls_next(process, &walk)) {
        const struct spool_node *node = process->nodes.items[walk.node].data;
        if (!(node->flags & NODE_COUNTED))
            continue;
        ticks -= walk.record->weight *
                 (header->counted_call_cost_ticks + cache_miss_ticks(process, node->calls));
    }
    return ticks;
}

static double call_cost_ticks(const struct process *process, const struct spool_node *node)
{
    if (process_communicates(process, node->function))
        return process->header->mpi_call_cost_ticks;
    if (node->flags & NODE_COUNTED)
        return process->header->counted_call_cost_ticks;
    return process->header->python_call_cost_ticks;
}

int64_t process_overhead_ticks(const struct process *process)
{
    const struct spool_header *header = process->header;
    if (header->folded_count)
        return header->overhead_ticks;
    double ticks = (double)header->overhead_ticks + unwatched_kernels_cost_ticks(process);
    double kernels_timed = unwatched_kernels_timed_share(process);
    for (size_t i = 0; i < process->nodes.count; i++) {
        const struct spool_node *node = process->nodes.items[i].data;
        double calls = (double)node->calls;
        if (unwatched_kernels_include(process, node))
            calls *= kernels_timed;
        ticks += calls * call_cost_ticks(process, node);
        ticks += calls * cache_miss_ticks(process, (int64_t)calls);
    }
    ticks += switched_off_ticks(process);
    /* A line is one event, where a call is two; but before 3.12 tracing slows every instruction. */
    double calls_a_line = strverscmp(header->python, "3.12") < 0 ? 2 : 0.5;
    FOR_EACH (lines, process->lines)
        for (uint32_t row = 0; row < (*lines)->count; row++)
            ticks +=
                (double)(*lines)->rows[row].hits * header->python_call_cost_ticks * calls_a_line;
    if (ticks > 0 && ticks < 1e18)
        return (int64_t)ticks;
    return 0;
}
