#include "analysis/totals/verdict.h"

#include "analysis/lines/own_code.h"

#include <math.h>

#define BALANCED_FROM 0.97
/* A callee explains the imbalance if it holds this much of the rank's excess. */
#define EXPLAINING_SHARE 0.55
/*
 * A smaller share is enough to prefer a callee to a module's body, which names nothing that could
 * be fixed.
 */
#define SHARE_BELOW_MODULE 0.2

struct search {
    const struct profile *profile;
    double *slowest_s; /* by function */
    struct rows nodes;
    int64_t thread;
};

static double excess_s(const struct search *search, int64_t function)
{
    const struct profile *profile = search->profile;
    return search->slowest_s[function] -
           profile->functions[function].useful_sum_s / (double)profile->ranks_present;
}

/* A path cannot hold more than the time that it took. Only the thread's own code holds any. */
static double path_excess_s(const struct search *search, size_t node)
{
    int64_t *const *column = search->nodes.numbers;
    int64_t function = column[NODES_function][node];
    if (column[NODES_thread][node] != search->thread ||
        function_communicates(&search->profile->functions[function]) ||
        (column[NODES_flags][node] & NODE_FOLDED))
        return 0;
    return fmin(excess_s(search, function),
                (double)(column[NODES_inclusive_ns][node] - column[NODES_mpi_ns][node]) / 1e9);
}

/* Returns the child with most excess, or -1. */
static int64_t heaviest_child(const struct search *search, int64_t parent, double *heaviest_s)
{
    int64_t heaviest = -1;
    *heaviest_s = 0;
    for (size_t i = (size_t)(parent + 1); i < search->nodes.count; i++) {
        if (search->nodes.numbers[NODES_parent][i] != parent)
            continue;
        double own_s = path_excess_s(search, i);
        if (own_s > *heaviest_s) {
            *heaviest_s = own_s;
            heaviest = (int64_t)i;
        }
    }
    return heaviest;
}

static bool is_launch_code(const struct function_profile *function)
{
    return strcmp(function->name, "<module>") == 0 ||
           text_starts_with(function->file, "<frozen ") || strcmp(function->module, "runpy") == 0 ||
           strcmp(function->module, "mpi4py.run") == 0;
}

/*
 * Where another rank waits between polls, the callers that both share take equally long on each.
 * Returns the caller of the path with most excess, or -1 if there is no such waiting.
 */
static int64_t find_start(const struct search *search)
{
    const struct profile *profile = search->profile;
    int64_t *const *column = search->nodes.numbers;
    bool is_hidden = false;
    FOR_EACH (rank, profile->ranks)
        is_hidden |=
            rank->useful_s < (double)profile->rank_rows.numbers[RANKS_useful_ns][rank->rank] / 1e9;
    int64_t start = -1;
    double most_s = 0;
    for (size_t i = 0; i < search->nodes.count && is_hidden; i++) {
        double own_s = path_excess_s(search, i);
        if (own_s > most_s) {
            most_s = own_s;
            start = column[NODES_parent][i];
        }
    }
    return start;
}

static void descend(const struct search *search, struct verdict *verdict)
{
    struct own_code own = own_code_find(search->profile);
    double share_s;
    for (int64_t node = find_start(search); (node = heaviest_child(search, node, &share_s)) >= 0;) {
        bool needs_better = !verdict->function || is_launch_code(verdict->function);
        double needed_share = EXPLAINING_SHARE;
        if (needs_better)
            needed_share = SHARE_BELOW_MODULE;
        if (share_s < verdict->excess_s * needed_share)
            break;
        const struct function_profile *function =
            &search->profile->functions[search->nodes.numbers[NODES_function][node]];
        if (!needs_better && function->kind == FUNCTION_PYTHON && !own_code_has(&own, function) &&
            own_code_has(&own, verdict->function))
            continue;
        /* In a Python program it is the Python function that its author can change. */
        if ((function->kind != FUNCTION_NATIVE && !(function->traits & TRAIT_INTERCEPTED)) ||
            (!search->profile->facts.python[0] && function->name[0] != '<'))
            verdict->function = function;
    }
    if (verdict->function) {
        verdict->slowest_s = search->slowest_s[verdict->function->id];
        verdict->mean_s = verdict->slowest_s - excess_s(search, verdict->function->id);
    }
}

bool verdict_find(struct verdict *verdict, const struct profile *profile)
{
    *verdict = (struct verdict){.balanced = !(profile->facts.load_balance < BALANCED_FROM),
                                .excess_s = NAN,
                                .work = {NAN, NAN}};
    if (profile->slowest)
        verdict->excess_s = profile->slowest->useful_s - profile->useful_mean_s;
    if (verdict->balanced || !profile->slowest)
        return true;
    struct trace *trace = profile->trace;
    int64_t rank = profile->slowest->rank;
    int64_t functions = trace->rows[TABLE_FUNCTIONS];
    struct search search = {.profile = profile,
                            .slowest_s = calloc((size_t)functions + 1, sizeof(double)),
                            .nodes = {0},
                            .thread = profile_main_thread(profile, rank)};
    if (!search.slowest_s)
        return trace_out_of_memory(trace);
    struct rows totals = {0};
    bool well = profile_read(profile, TABLE_TOTALS, rank, &totals) &&
                profile_read(profile, TABLE_NODES, rank, &search.nodes);
    if (profile->region)
        search.thread = profile->region->thread;
    for (size_t i = 0; i < totals.count && well; i++)
        search.slowest_s[totals.numbers[TOTALS_function][i]] =
            (double)totals.numbers[TOTALS_useful_ns][i] / 1e9;
    if (well) {
        descend(&search, verdict);
        double time_ratio;
        if (verdict->function)
            time_ratio = verdict->slowest_s / verdict->mean_s;
        else
            time_ratio = profile->slowest->useful_s / profile->useful_mean_s;
        verdict->work = flops_compare(profile, verdict->function, time_ratio);
    }
    rows_free(&totals);
    rows_free(&search.nodes);
    free(search.slowest_s);
    return well;
}
