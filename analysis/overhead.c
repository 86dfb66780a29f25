#include "analysis/overhead.h"

#include "common/map.h"

#include <math.h>
#include <stdlib.h>

struct debt {
    double owed_ns;   /* by its own time, for its callees */
    int64_t below_ns; /* taken from its callees */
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
 * stays.
 */
bool overhead_remove(const struct profile *profile, int64_t rank, struct rows *nodes,
                     struct rows *totals)
{
    int64_t **node = nodes->numbers, *const *costs = profile->rank_rows.numbers;
    struct debt *debts = calloc(nodes->count + 1, sizeof *debts);
    struct map row_by_function = {0}; /* + 1 */
    bool well = debts;
    for (size_t i = 0; totals && i < totals->count && well; i++)
        well = map_put(&row_by_function, (uint64_t)totals->numbers[TOTALS_function][i], i + 1);
    for (size_t i = nodes->count; i-- > 0 && well;) {
        bool is_mpi = profile->functions[node[NODES_function][i]].kind == FUNCTION_MPI;
        double cost_ps = (double)costs[is_mpi ? RANKS_mpi_call_cost_ps : RANKS_call_cost_ps][rank],
               half_ns = fmax(cost_ps * (double)node[NODES_calls][i], 0) / 2000,
               owed_ns = is_mpi ? 0 : debts[i].owed_ns + half_ns;
        int64_t own_ns = take(&node[NODES_exclusive_ns][i], owed_ns, 0),
                parent = node[NODES_parent][i];
        int64_t all_ns = take(&node[NODES_inclusive_ns][i], (double)(own_ns + debts[i].below_ns),
                              node[NODES_mpi_ns][i]);
        if (parent >= 0) {
            debts[parent].owed_ns += half_ns + fmin(half_ns, owed_ns - (double)own_ns);
            debts[parent].below_ns += all_ns;
        }
        uint64_t row = map_get(&row_by_function, (uint64_t)node[NODES_function][i]);
        if (row && totals) {
            take(&totals->numbers[TOTALS_exclusive_ns][row - 1], (double)own_ns, 0);
            take(&totals->numbers[TOTALS_inclusive_ns][row - 1],
                 node[NODES_flags][i] & NODE_RECURSIVE ? 0 : (double)all_ns, 0);
        }
    }
    map_free(&row_by_function);
    free(debts);
    return well || trace_out_of_memory(profile->trace);
}
