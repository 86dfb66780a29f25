#include "analysis/findings/callees.h"

#include "common/python_paths.h"

#define EXPLAINING_SHARE 0.55

struct callee {
    double excess_s;
    int depth; /* beneath the caller, at its shallowest */
};

struct search {
    const struct profile *profile;
    const struct own_code *own;
    const struct function_profile *caller;
    struct callee *callees; /* by function */
    double own_s;
    double kernels_s;
};

static bool recurses(const struct rows *nodes, size_t node, int depth)
{
    const int64_t *parents = nodes->numbers[NODES_parent];
    const int64_t *functions = nodes->numbers[NODES_function];
    for (int64_t above = parents[node]; --depth > 0; above = parents[above])
        if (functions[above] == functions[node])
            return true;
    return false;
}

/* Adds up the libraries that the caller reaches with no other code of the program's in between. */
static bool add_rank(struct search *search, int64_t rank, bool is_slow)
{
    const struct profile *profile = search->profile;
    struct rows nodes = {0};
    bool well = profile_read(profile, TABLE_NODES, rank, &nodes);
    int *levels = calloc(nodes.count + 1, sizeof *levels); /* 1 in the caller, 0 outside it */
    int64_t *const *column = nodes.numbers;
    for (size_t i = 0; i < nodes.count && well && levels; i++) {
        const struct function_profile *function = &profile->functions[column[NODES_function][i]];
        int depth = 0;
        if (column[NODES_parent][i] >= 0)
            depth = levels[column[NODES_parent][i]];
        if (function == search->caller)
            depth = 0;
        else if (!depth || function->is_import || function_communicates(function) ||
                 function->kind == FUNCTION_REGION ||
                 (function->kind == FUNCTION_PYTHON && own_code_has(search->own, function)))
            continue;
        levels[i] = depth + 1;
        double self_s = 0;
        if (is_slow)
            self_s = (double)column[NODES_exclusive_ns][i] / 1e9;
        search->own_s += self_s;
        if (function->kind == FUNCTION_KERNEL)
            search->kernels_s += self_s;
        if (!depth || recurses(&nodes, i, depth))
            continue;
        struct callee *callee = &search->callees[function->id];
        double signed_ns_per_s = 1e9;
        if (!is_slow)
            signed_ns_per_s = -1e9;
        callee->excess_s +=
            (double)(column[NODES_inclusive_ns][i] - column[NODES_mpi_ns][i]) / signed_ns_per_s;
        if (is_slow && (!callee->depth || depth < callee->depth))
            callee->depth = depth;
    }
    well = well && (levels || trace_out_of_memory(profile->trace));
    free(levels);
    rows_free(&nodes);
    return well;
}

bool callees_describe(struct excess *excess, const struct profile *profile,
                      const struct own_code *own, int64_t waiting_rank)
{
    struct search search = {.profile = profile,
                            .own = own,
                            .caller = excess->function,
                            .callees =
                                calloc(profile->function_rows.count + 1, sizeof *search.callees)};
    if (!search.callees)
        return trace_out_of_memory(profile->trace);
    bool well = add_rank(&search, excess->slow_rank, true) &&
                (waiting_rank < 0 || add_rank(&search, waiting_rank, false));
    double whole_s = search.own_s;
    if (waiting_rank >= 0)
        whole_s = excess->excess_s;
    double needed_s = EXPLAINING_SHARE * whole_s;
    for (size_t i = 0; i < profile->function_rows.count && well; i++) {
        const struct function_profile *function = &profile->functions[i];
        if (search.callees[i].depth && search.callees[i].excess_s > needed_s &&
            function->kind == FUNCTION_PYTHON && python_path_module_part(function->file) &&
            (!excess->library || own_code_says_more(function, excess->library,
                                                    search.callees[i].depth -
                                                        search.callees[excess->library->id].depth)))
            excess->library = function;
    }
    excess->kernel_share = search.own_s > 0 ? search.kernels_s / search.own_s : 0;
    free(search.callees);
    return well;
}
