#include "analysis/totals/profile.h"

#include "common/rank_list.h"

#include <math.h>
#include <sys/param.h>

enum { SAMPLED_RANKS = 64 };
#define SUSPECT_SHARE 0.01 /* a share of the runtime */
#define NOTABLE_OFF_CORE_SHARE 0.1
#define NOTABLE_OFF_CORE_S 0.05
#define NOTABLE_IO_SHARE 0.05
#define NOTABLE_IO_S 0.05

static double seconds(int64_t duration_ns)
{
    if (duration_ns < 0)
        return NAN;
    return (double)duration_ns / 1e9;
}

static int64_t nanoseconds(double time_s)
{
    if (isnan(time_s))
        return 0;
    return (int64_t)fmin(round(time_s * 1e9), 0x1p62);
}

static void note_unusual_parts(struct profile *profile, const struct rank_profile *rank)
{
    profile->is_often_off_core |= rank->blocked_s + rank->descheduled_s >=
                                  fmax(NOTABLE_OFF_CORE_SHARE * rank->wall_s, NOTABLE_OFF_CORE_S);
    profile->has_much_io |= rank->io_s >= fmax(NOTABLE_IO_SHARE * rank->wall_s, NOTABLE_IO_S);
}

static int by_number(const void *number, const void *rank)
{
    return ORDER(*(const int64_t *)number, ((const struct rank_profile *)rank)->rank);
}

size_t profile_list_suspects(const struct profile *profile,
                             const struct rank_profile *suspects[PROFILE_MOST_SUSPECTS])
{
    size_t count = 0;
    if (profile->slowest)
        suspects[count++] = profile->slowest;
    for (size_t i = 0; i < profile->ranked.count && i < PROFILE_MOST_SUSPECTS - 2; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        if (!function_communicates(function) &&
            function->imbalance_s > SUSPECT_SHARE * profile->facts.runtime_s)
            suspects[count++] =
                bsearch(&function->slowest_rank, profile->ranks.items, profile->ranks.count,
                        sizeof *profile->ranks.items, by_number);
    }
    if (profile->longest)
        suspects[count++] = profile->longest;
    return count;
}

bool profile_choose_ranks(rank_sample *sample, const struct profile *profile, size_t most_ranks,
                          bool (*admits)(const struct rank_profile *rank))
{
    const struct rank_profile *suspects[PROFILE_MOST_SUSPECTS];
    struct rank_request request = {.most_ranks = most_ranks,
                                   .suspects = suspects,
                                   .suspect_count = profile_list_suspects(profile, suspects),
                                   .admits = admits};
    return rank_sample_choose(sample, &profile->ranks, request) ||
           trace_out_of_memory(profile->trace);
}

static bool weigh_ranks(struct profile *profile)
{
    rank_sample sample = {0};
    bool well = profile_choose_ranks(&sample, profile, SAMPLED_RANKS, NULL);
    FOR_EACH (rank, profile->ranks)
        rank->weight = 0;
    FOR_EACH (chosen, sample)
        profile->ranks.items[chosen->rank - profile->ranks.items].weight = chosen->weight;
    free(sample.items);
    return well;
}

bool profile_sum_ranks(struct profile *profile)
{
    int64_t rated = 0;
    double useful_s = 0;
    profile->slowest = NULL;
    profile->longest = NULL;
    profile->is_often_off_core = false;
    profile->has_much_io = false;
    FOR_EACH (rank, profile->ranks) {
        note_unusual_parts(profile, rank);
        if (!isnan(rank->wall_s) && (!profile->longest || rank->wall_s > profile->longest->wall_s))
            profile->longest = rank;
        if (isnan(rank->useful_s) || (profile->shortfalls & SHORTFALLS_HIDING_NCCL))
            continue;
        rated++;
        useful_s += rank->useful_s;
        if (!profile->slowest || rank->useful_s > profile->slowest->useful_s)
            profile->slowest = rank;
    }
    profile->useful_mean_s = rated ? useful_s / (double)rated : NAN;
    /* Separate programs share no work, so none of them is the slowest. */
    if (trace_facts_are_merged(&profile->facts))
        profile->slowest = NULL;
    int64_t most_useful_ns = 0;
    if (profile->slowest)
        most_useful_ns = nanoseconds(profile->slowest->useful_s);
    int64_t runtime_ns = 0;
    if (profile->longest)
        runtime_ns = nanoseconds(profile->longest->wall_s);
    trace_facts_rate(&profile->facts, rated, nanoseconds(useful_s), most_useful_ns, runtime_ns);
    if (trace_facts_are_merged(&profile->facts) && !profile->region) {
        int64_t from_ns;
        int64_t to_ns;
        profile_extent(profile, &from_ns, &to_ns);
        profile->facts.runtime_s = ((double)to_ns - (double)from_ns) / 1e9;
    }
    return weigh_ranks(profile);
}

static bool read_ranks(struct profile *profile, const char *rank_list)
{
    struct trace *trace = profile->trace;
    if (!trace_read(trace, TABLE_RANKS, 0, trace->facts.ranks, &profile->rank_rows) ||
        !trace_check_range(trace, TABLE_RANKS, &profile->rank_rows, RANKS_state, 0,
                           RANK_MISSING + 1))
        return false;
    if (!ARRAY_RESERVE(profile->ranks, profile->rank_rows.count))
        return trace_out_of_memory(trace);
    const int64_t *restarts = profile->rank_rows.numbers[RANKS_restarts];
    for (int64_t r = 0; r < trace->facts.ranks; r++) {
        if (rank_list && !rank_list_contains(rank_list, (long)r))
            continue;
        struct rank_profile *rank = &profile->ranks.items[profile->ranks.count];
        if (!rank_profile_read(rank, trace, &profile->rank_rows, r, profile->region))
            return false;
        profile->ranks.count++;
        profile->ranks_present += rank->state != RANK_MISSING;
        profile->shortfalls |= rank->shortfalls;
        if (restarts[r] > profile->restarts)
            profile->restarts = restarts[r];
    }
    return true;
}

static bool read_functions(struct profile *profile)
{
    struct trace *trace = profile->trace;
    const struct rows *rows = &profile->function_rows;
    if (!trace_read(trace, TABLE_FUNCTIONS, 0, trace->rows[TABLE_FUNCTIONS],
                    &profile->function_rows))
        return false;
    profile->functions = calloc(rows->count + 1, sizeof *profile->functions);
    if (!profile->functions)
        return trace_out_of_memory(trace);
    for (size_t i = 0; i < rows->count; i++) {
        int64_t kind = rows->numbers[FUNCTIONS_kind][i];
        const char *name = rows_text(rows, FUNCTIONS_name, i);
        const char *file = rows_text(rows, FUNCTIONS_file, i);
        profile->functions[i] = (struct function_profile){
            .id = (int64_t)i,
            .kind = (enum function_kind)kind,
            .name = name,
            .file = file,
            .module = rows_text(rows, FUNCTIONS_module, i),
            .line = rows->numbers[FUNCTIONS_line][i],
            .time_class = function_kind(kind)->time_class,
            .traits = function_traits(kind, name),
            .is_import = strcmp(name, "_find_and_load") == 0 && strstr(file, "importlib"),
            .unnamed = rows->numbers[FUNCTIONS_library][i] && strstr(name, "+0x"),
            .min_s = INFINITY,
            .max_s = -1};
        profile->uses_mpi |= kind == FUNCTION_MPI;
        profile->uses_torch |= kind == FUNCTION_COMM;
        profile->uses_gpu |= kind == FUNCTION_GPU_CALL || kind == FUNCTION_DEVICE_WAIT ||
                             (kind == FUNCTION_TRANSFER && text_starts_with(name, "nccl:"));
    }
    return inlines_read(&profile->inlines, trace);
}

/*
 * These are one function's sums over the ranks. A wide job has a hundred million rows of totals, so
 * these are kept apart from the rest of its figures, and are turned into seconds only at the end.
 */
struct function_sums {
    int64_t ranks;
    int64_t calls;
    int64_t fewest_calls;
    int64_t bytes;
    int64_t samples;
    int64_t exclusive_max_ns;
    int64_t min_ns;
    int64_t max_ns;
    int64_t slowest_rank;
    /* These sums may be too large for integers. */
    double exclusive_ns;
    double useful_ns;
    double compared_ns;
    double widest_share;
    bool estimated;
    bool counted;
    bool calls_estimated;
    bool flops_estimated;
};

struct summing {
    struct profile *profile;
    struct function_sums *by_function;
    struct rows totals; /* of one rank */
    bool with_each_rank;
};

static void add_rows(const struct summing *summing, struct rank_profile *rank)
{
    const struct rows *rows = &summing->totals;
    int64_t *const *column = rows->numbers;
    double share_of_ns = 1 / (1e9 * rank->wall_s);
    for (size_t i = 0; i < rows->count; i++) {
        const struct function_profile *function =
            &summing->profile->functions[column[TOTALS_function][i]];
        struct function_sums *sums = &summing->by_function[column[TOTALS_function][i]];
        int64_t compared_ns = MAX(function_compared_ns(function, rows, i), 0);
        int64_t calls = column[TOTALS_calls][i];
        bool is_first = !sums->ranks++;
        if (function->is_import)
            rank->import_s = seconds(compared_ns);
        sums->calls += calls;
        if (is_first || calls < sums->fewest_calls)
            sums->fewest_calls = calls;
        sums->estimated |= column[TOTALS_estimated][i] != 0;
        sums->counted |= column[TOTALS_counted_calls][i] > 0;
        sums->calls_estimated |= column[TOTALS_calls_estimated][i] != 0;
        sums->flops_estimated |= column[TOTALS_flops_estimated][i] != 0;
        sums->samples += column[TOTALS_samples][i];
        double share = (double)column[TOTALS_inclusive_ns][i] * share_of_ns;
        if (share > sums->widest_share)
            sums->widest_share = share;
        sums->bytes = count_sum(sums->bytes, column[TOTALS_bytes][i]);
        sums->exclusive_ns += (double)column[TOTALS_exclusive_ns][i];
        sums->exclusive_max_ns = MAX(sums->exclusive_max_ns, column[TOTALS_exclusive_ns][i]);
        sums->useful_ns += (double)column[TOTALS_useful_ns][i];
        sums->compared_ns += (double)compared_ns;
        if (is_first || compared_ns < sums->min_ns)
            sums->min_ns = compared_ns;
        if (is_first || compared_ns > sums->max_ns) {
            sums->max_ns = compared_ns;
            sums->slowest_rank = rank->rank;
        }
    }
}

static bool keep_rows(const struct summing *summing, size_t position)
{
    struct profile *profile = summing->profile;
    int64_t *const *column = summing->totals.numbers;
    for (size_t i = 0; i < summing->totals.count; i++) {
        struct function_profile *function = &profile->functions[column[TOTALS_function][i]];
        if (!function->by_rank)
            function->by_rank = calloc(profile->ranks.count, sizeof *function->by_rank);
        if (!function->by_rank)
            return trace_out_of_memory(profile->trace);
        function->by_rank[position] =
            (struct function_on_rank){.calls = column[TOTALS_calls][i],
                                      .primitive_calls = column[TOTALS_primitive_calls][i],
                                      .inclusive_ns = column[TOTALS_inclusive_ns][i],
                                      .exclusive_ns = column[TOTALS_exclusive_ns][i],
                                      .bytes = column[TOTALS_bytes][i],
                                      .samples = column[TOTALS_samples][i]};
    }
    return true;
}

/* Other threads and children import at the same time, so the total is not the rank's time. */
static bool keep_main_imports(const struct profile *profile, struct rank_profile *rank)
{
    if (!(rank->import_s > 0) || trace_rank_rows(profile->trace, TABLE_THREADS, rank->rank) < 2)
        return true;
    struct rows nodes = {0};
    int64_t main_thread = profile_main_thread(profile, rank->rank);
    int64_t starting_thread = profile_starting_thread(profile, rank->rank);
    int64_t import_ns = 0;
    bool well = profile_read(profile, TABLE_NODES, rank->rank, &nodes);
    int64_t *const *column = nodes.numbers;
    for (size_t i = 0; i < nodes.count && well; i++)
        if ((column[NODES_thread][i] == main_thread ||
             column[NODES_thread][i] == starting_thread) &&
            !(column[NODES_flags][i] & NODE_RECURSIVE) &&
            profile->functions[column[NODES_function][i]].is_import)
            import_ns += column[NODES_inclusive_ns][i] - column[NODES_mpi_ns][i];
    rank->import_s = seconds(import_ns);
    rows_free(&nodes);
    return well;
}

static bool keep_mpi_alone(const struct profile *profile, struct rank_profile *rank)
{
    if (!profile->uses_torch)
        return true;
    struct rows nodes = {0};
    int64_t main_thread = profile_main_thread(profile, rank->rank);
    bool well = !profile->uses_mpi || profile_read(profile, TABLE_NODES, rank->rank, &nodes);
    for (size_t i = 0; i < nodes.count && well; i++) {
        const struct function_profile *function =
            &profile->functions[nodes.numbers[NODES_function][i]];
        if (nodes.numbers[NODES_thread][i] == main_thread && function->kind == FUNCTION_COMM &&
            !(function->traits & (TRAIT_STARTS_JOB | TRAIT_ENDS_JOB)))
            rank->mpi_s -= seconds(nodes.numbers[NODES_inclusive_ns][i]);
    }
    if (rank->mpi_s < 0 || !profile->uses_mpi)
        rank->mpi_s = 0;
    rows_free(&nodes);
    return well;
}

static bool add_totals(struct summing *summing, size_t position)
{
    struct profile *profile = summing->profile;
    struct rows *rows = &summing->totals;
    struct trace *trace = profile->trace;
    if (!profile_read(profile, TABLE_TOTALS, profile->ranks.items[position].rank, rows) ||
        !trace_check_range(trace, TABLE_TOTALS, rows, TOTALS_function, 0,
                           trace->rows[TABLE_FUNCTIONS]))
        return false;
    struct rows nodes = {0};
    bool well = !profile->inlines.rows.count ||
                (profile_read(profile, TABLE_NODES, profile->ranks.items[position].rank, &nodes) &&
                 inlines_add_totals(&profile->inlines, trace, &nodes, rows));
    rows_free(&nodes);
    if (well)
        add_rows(summing, &profile->ranks.items[position]);
    return well && (!summing->with_each_rank || keep_rows(summing, position)) &&
           keep_main_imports(profile, &profile->ranks.items[position]) &&
           keep_mpi_alone(profile, &profile->ranks.items[position]);
}

static int by_exclusive_time(const void *left, const void *right)
{
    const struct function_profile *a = *(struct function_profile *const *)left;
    const struct function_profile *b = *(struct function_profile *const *)right;
    return ORDER(b->exclusive_max_s, a->exclusive_max_s) ?: ORDER(a->id, b->id);
}

void function_rate_imbalance(struct function_profile *function, double ranks)
{
    function->imbalance_s = fmax(function->max_s - function->mean_s, 0);
    if (ranks < 2)
        function->imbalance_pct = NAN;
    else if (function->max_s > 0)
        function->imbalance_pct =
            100 * function->imbalance_s / function->max_s * ranks / (ranks - 1);
    else
        function->imbalance_pct = 0;
}

static void finish_function(const struct profile *profile, struct function_profile *function,
                            const struct function_sums *sums)
{
    double ranks = (double)profile->ranks_present;
    function->ranks_calling = sums->ranks;
    function->calls = sums->estimated ? TRACE_UNKNOWN : sums->calls;
    function->fewest_calls = sums->fewest_calls;
    function->bytes = sums->bytes;
    function->samples = sums->samples;
    function->estimated = sums->estimated;
    function->counted = sums->counted || sums->calls_estimated;
    function->calls_estimated = sums->calls_estimated;
    function->flops_estimated = sums->flops_estimated;
    function->widest_share = sums->widest_share;
    function->exclusive_sum_s = sums->exclusive_ns / 1e9;
    function->exclusive_max_s = seconds(sums->exclusive_max_ns);
    function->useful_sum_s = sums->useful_ns / 1e9;
    function->min_s = sums->ranks < profile->ranks_present ? 0 : seconds(sums->min_ns);
    function->mean_s = sums->compared_ns / ranks / 1e9;
    function->max_s = seconds(sums->max_ns);
    function->slowest_rank = sums->slowest_rank;
    function_rate_imbalance(function, ranks);
    if (trace_facts_are_merged(&profile->facts)) {
        function->imbalance_s = NAN;
        function->imbalance_pct = NAN;
    }
}

static bool sum_functions(struct profile *profile, bool with_each_rank)
{
    size_t functions = profile->function_rows.count;
    struct summing summing = {.profile = profile,
                              .by_function = calloc(functions + 1, sizeof *summing.by_function),
                              .with_each_rank = with_each_rank};
    if (!summing.by_function || !ARRAY_RESERVE(profile->ranked, functions + 1)) {
        free(summing.by_function);
        return trace_out_of_memory(profile->trace);
    }
    bool well = true;
    for (size_t i = 0; i < profile->ranks.count && well; i++)
        if (profile->ranks.items[i].state != RANK_MISSING)
            well = add_totals(&summing, i);
    for (size_t id = 0; id < functions; id++) {
        if (!summing.by_function[id].ranks)
            continue;
        finish_function(profile, &profile->functions[id], &summing.by_function[id]);
        profile->ranked.items[profile->ranked.count++] = &profile->functions[id];
        if (profile->functions[id].calls_estimated) {
            profile->has_estimated_calls = true;
            profile->has_estimated_kernels |= profile->functions[id].kind == FUNCTION_KERNEL;
        }
    }
    SORT(profile->ranked, by_exclusive_time);
    rows_free(&summing.totals);
    free(summing.by_function);
    return well;
}

static bool find_region(struct profile *profile, const char *name)
{
    if (name)
        profile->region = malloc(sizeof *profile->region);
    if (name && !profile->region)
        return trace_out_of_memory(profile->trace);
    return !name || region_open(profile->region, profile->trace, &profile->function_rows, name);
}

bool profile_read(const struct profile *profile, enum table_id table, int64_t rank,
                  struct rows *rows)
{
    if (profile->region)
        return region_read(profile->region, table, rank, rows);
    if (table == TABLE_NODES)
        return trace_read_nodes(profile->trace, rank, rows);
    return trace_read_rank(profile->trace, table, rank, rows);
}

bool profile_compute(struct profile *profile, struct trace *trace, struct profile_scope scope)
{
    *profile = (struct profile){.trace = trace, .facts = trace->facts};
    return read_functions(profile) && find_region(profile, scope.region) &&
           read_ranks(profile, scope.rank_list) && sum_functions(profile, scope.with_each_rank) &&
           profile_sum_ranks(profile);
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < profile->ranked.count; i++)
        free(profile->ranked.items[i]->by_rank);
    for (size_t i = 0; i < profile->counters.count; i++)
        free(profile->counters.items[i].totals);
    if (profile->region)
        region_close(profile->region);
    free(profile->region);
    free(profile->counters.items);
    free(profile->ranked.items);
    free(profile->functions);
    free(profile->ranks.items);
    inlines_free(&profile->inlines);
    rows_free(&profile->rank_rows);
    rows_free(&profile->function_rows);
}

static int64_t thread_marked_in(const struct profile *profile, int64_t rank, int column)
{
    struct rows threads = {0};
    int64_t thread = -1;
    trace_read_rank(profile->trace, TABLE_THREADS, rank, &threads);
    for (size_t i = 0; i < threads.count; i++)
        if (threads.numbers[column][i])
            thread = (int64_t)i;
    rows_free(&threads);
    return thread;
}

int64_t profile_main_thread(const struct profile *profile, int64_t rank)
{
    return thread_marked_in(profile, rank, THREADS_main);
}

int64_t profile_starting_thread(const struct profile *profile, int64_t rank)
{
    int64_t thread = thread_marked_in(profile, rank, THREADS_handed_over);
    if (thread >= 0)
        return thread;
    return profile_main_thread(profile, rank);
}

void profile_extent(const struct profile *profile, int64_t *from_ns, int64_t *to_ns)
{
    int64_t *const *column = profile->rank_rows.numbers;
    bool any = false;
    *from_ns = 0;
    *to_ns = 0;
    for (size_t i = 0; i < profile->ranks.count; i++) {
        int64_t rank = profile->ranks.items[i].rank;
        if (profile->ranks.items[i].state == RANK_MISSING)
            continue;
        if (!any || column[RANKS_start_ns][rank] < *from_ns)
            *from_ns = column[RANKS_start_ns][rank];
        if (!any || column[RANKS_end_ns][rank] > *to_ns)
            *to_ns = column[RANKS_end_ns][rank];
        any = true;
    }
}
