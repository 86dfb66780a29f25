#include "analysis/start_up.h"

#define LARGEST_SHARE_WITHIN 0.1

/* Useful time is the main thread's, so other threads' work has none and yet is not start-up. */
static void clear_workers(const struct profile *profile, int64_t rank, bool *is_start_up)
{
    struct rows nodes = {0};
    int64_t main_thread = profile_main_thread(profile, rank);
    trace_read_nodes(profile->trace, rank, &nodes);
    for (size_t i = 0; i < nodes.count; i++)
        is_start_up[nodes.numbers[NODES_function][i]] &=
            nodes.numbers[NODES_thread][i] == main_thread;
    rows_free(&nodes);
}

bool *start_up_find(const struct profile *profile)
{
    bool *is_start_up = calloc(profile->function_rows.count + 1, sizeof(bool));
    if (!is_start_up) {
        trace_out_of_memory(profile->trace);
        return NULL;
    }
    for (size_t i = 0; i < profile->ranked.count && profile->slowest; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        is_start_up[function->id] =
            function_communicates(function)
                ? (function->traits & TRAIT_STARTS_JOB) != 0
                : text_starts_with(function->file, "<frozen importlib") ||
                      function->useful_sum_s <= LARGEST_SHARE_WITHIN * function->exclusive_sum_s;
    }
    FOR_EACH (rank, profile->ranks)
        if (trace_rank_rows(profile->trace, TABLE_THREADS, rank->rank) > 1)
            clear_workers(profile, rank->rank, is_start_up);
    return is_start_up;
}
