#include "analysis/overhead.h"

#include "common/map.h"

#include <math.h>
#include <stdlib.h>

/* Overhead that a node has because of its callees. */
struct callee_overhead {
    double exclusive_ns; /* to be taken from its own time */
    int64_t below_ns;    /* already taken from their times */
};

static int64_t take(int64_t *time_ns, double wanted_ns, int64_t floor_ns)
{
    int64_t taken_ns = (int64_t)fmax(fmin(wanted_ns, (double)*time_ns - (double)floor_ns), 0);
    *time_ns -= taken_ns;
    return taken_ns;
}

/*
 * A hook reads the clock in the middle of its work, so half of a call's cost falls within the call
 * and half to its caller. What the call is too short to hold was the caller's too. Time in MPI
 * stays, and the collector has already taken out the cost of counted calls.
 */
bool overhead_remove(const struct function_profile *functions, const struct rows *ranks,
                     int64_t rank, struct rows *nodes, struct rows *totals)
{
    int64_t **node = nodes->numbers, *const *costs = ranks->numbers;
    struct callee_overhead *callees = calloc(nodes->count + 1, sizeof *callees);
    struct map row_by_function = {0}; /* + 1 */
    bool well = callees;
    for (size_t i = 0; totals && i < totals->count && well; i++)
        well = map_put(&row_by_function, (uint64_t)totals->numbers[TOTALS_function][i], i + 1);
    for (size_t i = nodes->count; i-- > 0 && well;) {
        const struct function_profile *function = &functions[node[NODES_function][i]];
        if (function->traits & TRAIT_ON_DEVICE)
            continue;
        bool communicates = function_communicates(function);
        double cost_ps =
                   (double)costs[communicates ? RANKS_mpi_call_cost_ps : RANKS_call_cost_ps][rank],
               half_ns = node[NODES_flags][i] & NODE_COUNTED
                             ? 0
                             : fmax(cost_ps * (double)node[NODES_calls][i], 0) / 2000,
               wanted_ns = communicates ? 0 : callees[i].exclusive_ns + half_ns;
        int64_t own_ns = take(&node[NODES_exclusive_ns][i], wanted_ns, 0),
                parent = node[NODES_parent][i];
        int64_t all_ns = take(&node[NODES_inclusive_ns][i], (double)(own_ns + callees[i].below_ns),
                              node[NODES_mpi_ns][i]);
        if (parent >= 0) {
            callees[parent].exclusive_ns += half_ns + fmin(half_ns, wanted_ns - (double)own_ns);
            callees[parent].below_ns += all_ns;
        }
        uint64_t row = map_get(&row_by_function, (uint64_t)function->id);
        if (row && totals) {
            take(&totals->numbers[TOTALS_exclusive_ns][row - 1], (double)own_ns, 0);
            take(&totals->numbers[TOTALS_inclusive_ns][row - 1],
                 node[NODES_flags][i] & NODE_RECURSIVE ? 0 : (double)all_ns, 0);
        }
    }
    map_free(&row_by_function);
    free(callees);
    return well;
}

/* The trace cannot hold a measurement of its own writing. */
double overhead_of_writing_s(const struct trace *trace, int64_t rank)
{
    const double start_s = 0.05, function_s = 3e-6, path_s = 1e-6, event_s = 5e-8;
    return start_s + function_s * (double)trace_rank_rows(trace, TABLE_TOTALS, rank) +
           path_s * (double)trace_rank_rows(trace, TABLE_NODES, rank) +
           event_s * (double)trace_rank_rows(trace, TABLE_TIMELINE, rank);
}
