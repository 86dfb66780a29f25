#include "analysis/totals/flops.h"

#include "common/file.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_COUNTERS = 64 };
#define FEWEST_PER_S 1e5
#define NOTABLE_COVERAGE 0.05
/* The kernels' FLOPs measure a function's work only if they take this share of its time. */
#define SUFFICIENT_COVERAGE 0.5
/*
 * More work is the cause of an excess in time if it explains this share of it, on a logarithmic
 * scale.
 */
#define EXPLAINED_BY_WORK 0.7

static struct counter_profile *counter_named(struct profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->counters.count; i++)
        if (strcmp(profile->counters.items[i].name, name) == 0)
            return &profile->counters.items[i];
    if (profile->counters.count == MAX_COUNTERS || !ARRAY_RESERVE(profile->counters, 1) ||
        !profile->counters.items)
        return NULL;
    struct counter_profile *counter = &profile->counters.items[profile->counters.count];
    *counter =
        (struct counter_profile){.totals = malloc(profile->ranks.count * sizeof *counter->totals)};
    if (!counter->totals)
        return NULL;
    TEXT_SET(counter->name, "%s", name);
    for (size_t i = 0; i < profile->ranks.count; i++)
        counter->totals[i] = TRACE_UNKNOWN;
    profile->counters.count++;
    return counter;
}

/*
 * These are bit masks over a rank's counters: those that add up to all its FLOPs, and the kernels'
 * model.
 */
struct flop_counters {
    uint32_t all;
    uint32_t model;
    int64_t model_flops;
};

static bool add_counters(struct profile *profile, size_t position, struct rows *rows,
                         struct flop_counters *roles)
{
    struct rank_profile *rank = &profile->ranks.items[position];
    if (!profile_read(profile, TABLE_COUNTERS, rank->rank, rows))
        return false;
    uint32_t any_precision = 0;
    for (size_t i = 0; i < rows->count; i++) {
        int64_t role = rows->numbers[COUNTERS_flops][i];
        int64_t total = rows->numbers[COUNTERS_total][i];
        if (i >= 32)
            return trace_damaged(profile->trace, TABLE_COUNTERS);
        if (role == COUNTER_MODEL) {
            *roles = (struct flop_counters){roles->all, 1U << i, total};
            continue;
        }
        struct counter_profile *counter = counter_named(profile, rows_text(rows, COUNTERS_name, i));
        if (!counter)
            return trace_damaged(profile->trace, TABLE_COUNTERS);
        counter->totals[position] = total;
        counter->role = (enum counter_role)role;
        if (role == COUNTER_FLOPS && !any_precision)
            any_precision = 1U << i;
        int64_t *own = NULL;
        if (role == COUNTER_DOUBLE)
            own = &rank->flops_double;
        else if (role == COUNTER_SINGLE)
            own = &rank->flops_single;
        if (own && *own < 0) {
            *own = total;
            roles->all |= 1U << i;
        }
    }
    if (any_precision)
        roles->all = any_precision;
    rank->flops = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (roles->all >> i & 1)
            rank->flops = count_sum(rank->flops, rows->numbers[COUNTERS_total][i]);
    if (!roles->all && !profile->flops_note)
        profile->flops_note =
            rows_text(&profile->rank_rows, RANKS_counters_note, (size_t)rank->rank);
    return true;
}

static bool add_counts(struct profile *profile, size_t position, struct rows *rows,
                       const struct flop_counters *roles)
{
    struct rank_profile *rank = &profile->ranks.items[position];
    if (profile->flops_note) {
        if (profile->flops_source == FLOPS_FROM_MODEL)
            rank->flops = roles->model_flops;
        else
            rank->flops = TRACE_UNKNOWN;
        rank->flops_double = TRACE_UNKNOWN;
        rank->flops_single = TRACE_UNKNOWN;
    }
    if (!profile_read(profile, TABLE_COUNTS, rank->rank, rows) ||
        !trace_check_range(profile->trace, TABLE_COUNTS, rows, COUNTS_counter, 0, 32) ||
        !trace_check_range(profile->trace, TABLE_COUNTS, rows, COUNTS_function, 0,
                           profile->trace->rows[TABLE_FUNCTIONS]))
        return false;
    for (size_t i = 0; i < rows->count; i++) {
        struct function_profile *function = &profile->functions[rows->numbers[COUNTS_function][i]];
        uint32_t counters;
        if (profile->flops_note || function->kind == FUNCTION_KERNEL)
            counters = roles->model;
        else
            counters = roles->all;
        int64_t flops = 0;
        if (counters >> rows->numbers[COUNTS_counter][i] & 1)
            flops = rows->numbers[COUNTS_inclusive][i];
        function->flops += flops;
        if (rank == profile->slowest)
            function->slowest_flops += flops;
        if (function->by_rank)
            function->by_rank[position].flops += flops;
    }
    return true;
}

bool flops_miss_threads(const struct profile *profile)
{
    FOR_EACH (rank, profile->ranks)
        if (!profile->flops_note && rank->state != RANK_MISSING && rank->flops < 0)
            return true;
    return false;
}

/*
 * The model knows nothing of a function without kernels, and counters know nothing of a sampled
 * function.
 */
static void mark_unknown(struct profile *profile)
{
    double counted_s = 0;
    bool misses_threads = flops_miss_threads(profile);
    for (size_t i = 0; i < profile->ranked.count; i++) {
        struct function_profile *function = profile->ranked.items[i];
        bool by_model = profile->flops_note || function->kind == FUNCTION_KERNEL;
        bool is_unknown = function->estimated || misses_threads;
        if (by_model)
            is_unknown = !function->flops;
        if (is_unknown)
            function->flops = TRACE_UNKNOWN;
        function->flops_estimated &=
            function->flops >= 0 && (by_model || function->calls_estimated);
        if (function->kind == FUNCTION_KERNEL && function->flops > 0)
            counted_s += function->mean_s;
    }
    profile->model_coverage = counted_s > 0 ? fmin(counted_s / profile->useful_mean_s, 1) : NAN;
}

bool flops_compute(struct profile *profile)
{
    struct flop_counters *roles = calloc(profile->ranks.count + 1, sizeof *roles);
    if (!roles)
        return trace_out_of_memory(profile->trace);
    struct rows rows = {0};
    bool well = true;
    bool has_model = false;
    for (size_t r = 0; r < profile->ranks.count && well; r++) {
        struct rank_profile *rank = &profile->ranks.items[r];
        rank->flops = TRACE_UNKNOWN;
        rank->flops_double = TRACE_UNKNOWN;
        rank->flops_single = TRACE_UNKNOWN;
        well = rank->state == RANK_MISSING || add_counters(profile, r, &rows, &roles[r]);
        has_model |= roles[r].model_flops > 0;
    }
    if (profile->flops_note && has_model)
        profile->flops_source = FLOPS_FROM_MODEL;
    else if (profile->flops_note)
        profile->flops_source = FLOPS_UNKNOWN;
    else if (profile->facts.mode & MODE_EMULATED)
        profile->flops_source = FLOPS_FROM_EMULATOR;
    else
        profile->flops_source = FLOPS_FROM_HARDWARE;
    for (size_t r = 0; r < profile->ranks.count && well; r++)
        if (profile->ranks.items[r].state != RANK_MISSING)
            well = add_counts(profile, r, &rows, &roles[r]);
    mark_unknown(profile);
    rows_free(&rows);
    free(roles);
    return well;
}

static uint64_t identity_of(const struct function_profile *function)
{
    return hash_text(hash_text(hash_add(function->kind, (uint64_t)function->line), function->name),
                     path_base(function->file));
}

static void copy_function(struct profile *profile, struct function_profile *function,
                          const struct function_profile *match)
{
    function->flops = match ? match->flops : TRACE_UNKNOWN;
    function->flops_estimated = match && match->flops_estimated;
    for (size_t r = 0; r < profile->ranks.count && match; r++) {
        if (function->by_rank)
            function->by_rank[r].flops = match->by_rank[r].flops;
        if (&profile->ranks.items[r] == profile->slowest)
            function->slowest_flops = match->by_rank[r].flops;
    }
}

bool flops_copy(struct profile *profile, const struct profile *other)
{
    struct trace *trace = profile->trace;
    if (other->facts.ranks != profile->facts.ranks)
        return failure_set(&trace->failure, "%s has %" PRId64 " ranks, and %s has %" PRId64,
                           other->trace->path, other->facts.ranks, trace->path,
                           profile->facts.ranks);
    if (other->flops_note)
        return failure_set(&trace->failure, "%s has no emulated or hardware FLOP counts",
                           other->trace->path);
    struct map matches = {0};
    bool well = true;
    for (size_t i = 0; i < other->ranked.count && well; i++)
        well = map_put(&matches, identity_of(other->ranked.items[i]),
                       (uintptr_t)other->ranked.items[i]);
    for (size_t i = 0; i < profile->ranked.count; i++)
        if (profile->ranked.items[i]->kind != FUNCTION_KERNEL)
            copy_function(
                profile, profile->ranked.items[i],
                (const void *)(uintptr_t)map_get(&matches, identity_of(profile->ranked.items[i])));
    for (size_t r = 0; r < profile->ranks.count; r++) {
        profile->ranks.items[r].flops = other->ranks.items[r].flops;
        profile->ranks.items[r].flops_double = other->ranks.items[r].flops_double;
        profile->ranks.items[r].flops_single = other->ranks.items[r].flops_single;
    }
    profile->flops_source = other->flops_source;
    profile->flops_note = NULL;
    map_free(&matches);
    return well || trace_out_of_memory(trace);
}

enum flops_source flops_source_of(const struct profile *profile,
                                  const struct function_profile *function)
{
    if (function->flops < 0)
        return FLOPS_UNKNOWN;
    if (function->kind == FUNCTION_KERNEL)
        return FLOPS_FROM_MODEL;
    return profile->flops_source;
}

const char *flops_only_precision(const struct profile *profile)
{
    FOR_EACH (rank, profile->ranks) {
        if (rank->flops >= 0 && rank->flops == rank->flops_double && rank->flops_single < 0)
            return "double";
        if (rank->flops >= 0 && rank->flops == rank->flops_single && rank->flops_double < 0)
            return "single";
    }
    return NULL;
}

bool flops_are_notable(const struct profile *profile)
{
    return !profile->flops_note || profile->model_coverage >= NOTABLE_COVERAGE;
}

bool flops_of_ranks_are_estimates(const struct profile *profile)
{
    return profile->flops_source == FLOPS_FROM_MODEL && profile->has_estimated_kernels;
}

bool flops_have_real_times(const struct profile *profile)
{
    return !(profile->facts.mode & MODE_EMULATED);
}

double flops_per_s(const struct profile *profile, const struct rank_profile *rank)
{
    if (rank->flops >= 0 && flops_have_real_times(profile))
        return (double)rank->flops / rank->useful_s;
    return NAN;
}

/* Returns the share of a function's time on the slowest rank that lies in kernels with a count. */
static double coverage_on_slowest(const struct profile *profile,
                                  const struct function_profile *function)
{
    struct rows nodes = {0};
    profile_read(profile, TABLE_NODES, profile->slowest->rank, &nodes);
    int64_t **column = nodes.numbers;
    int64_t *within = column[NODES_thread]; /* reuses a column that is not otherwise needed */
    double own_ns = 0;
    double counted_ns = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        const struct function_profile *called = &profile->functions[column[NODES_function][i]];
        bool below = column[NODES_parent][i] >= 0 && within[column[NODES_parent][i]];
        within[i] = below || called == function;
        if (within[i] && !below)
            own_ns += (double)(column[NODES_inclusive_ns][i] - column[NODES_mpi_ns][i]);
        if (within[i] && called->kind == FUNCTION_KERNEL && called->flops > 0)
            counted_ns += (double)column[NODES_inclusive_ns][i];
    }
    rows_free(&nodes);
    return counted_ns / own_ns;
}

/* Returns whether the counts cover enough of a function, or of the run if `function` is NULL. */
static bool counts_cover(const struct profile *profile, const struct function_profile *function)
{
    if (!profile->flops_note)
        return true;
    if (function)
        return coverage_on_slowest(profile, function) >= SUFFICIENT_COVERAGE;
    return profile->model_coverage >= SUFFICIENT_COVERAGE;
}

struct flops_comparison flops_compare(const struct profile *profile,
                                      const struct function_profile *function, double time_ratio)
{
    double own = function ? (double)function->slowest_flops : (double)profile->slowest->flops;
    double sum = function ? (double)function->flops : 0;
    for (size_t r = 0; r < profile->ranks.count && !function; r++)
        sum += fmax((double)profile->ranks.items[r].flops, 0);
    /* The few operations that any Python code makes say nothing about a function's work. */
    double time_s = function ? function->mean_s : profile->useful_mean_s;
    double mean = sum / (double)profile->ranks_present;
    if (!(own > 0 && mean > FEWEST_PER_S * time_s && time_ratio > 1) ||
        !flops_have_real_times(profile) || flops_miss_threads(profile) ||
        !counts_cover(profile, function))
        return (struct flops_comparison){NAN, NAN, WORK_UNKNOWN};
    double explained = log(own / mean) / log(time_ratio);
    struct flops_comparison comparison = {
        .work_ratio = own / mean, .speed_ratio = own / mean / time_ratio, .cause = WORK_BOTH};
    if (explained >= EXPLAINED_BY_WORK)
        comparison.cause = WORK_MORE;
    else if (explained <= 1 - EXPLAINED_BY_WORK)
        comparison.cause = WORK_SLOWER;
    return comparison;
}

struct roofline_ceilings flops_ceilings(const struct profile *profile)
{
    double flops = 0;
    double bytes = 0;
    double ranks = 0;
    FOR_EACH (rank, profile->ranks) {
        if (rank->peak_flops_per_s <= 0 || rank->peak_bytes_per_s <= 0)
            continue;
        flops += (double)rank->peak_flops_per_s;
        bytes += (double)rank->peak_bytes_per_s;
        ranks++;
    }
    if (ranks > 0)
        return (struct roofline_ceilings){flops / ranks, bytes / ranks};
    return (struct roofline_ceilings){NAN, NAN};
}

bool flops_roofline(const struct profile *profile, const struct function_profile *function,
                    struct roofline_point *point)
{
    if (function->kind != FUNCTION_KERNEL || function->flops <= 0 || function->bytes <= 0)
        return false;
    struct roofline_ceilings ceilings = flops_ceilings(profile);
    double intensity = (double)function->flops / (double)function->bytes;
    double peak = ceilings.flops_per_s;
    if (function->traits & TRAIT_SINGLE_PRECISION)
        peak *= 2;
    bool by_memory = intensity * ceilings.bytes_per_s < peak;
    double rate = NAN;
    if (flops_have_real_times(profile))
        rate = (double)function->flops / function->mean_s / (double)profile->ranks_present;
    *point = (struct roofline_point){.flops_per_byte = intensity,
                                     .flops_per_s = rate,
                                     .ceiling_per_s =
                                         by_memory ? intensity * ceilings.bytes_per_s : peak,
                                     .bound_by_memory = by_memory};
    return true;
}
