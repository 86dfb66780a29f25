/*
 * This module finds lines that could use more cores, and are held to fewer by a thread setting or
 * by a binding.
 */
#include "analysis/findings/candidates.h"

#include <math.h>
#include <sys/param.h>

#define SHORTEST_CALL_S 1e-3  /* more threads pay only for longer calls of a BLAS */
#define SHORTEST_PIECE_S 2e-4 /* the least part of such a call that is worth a thread */
/* If less than this share of a region's threads is busy, more threads would idle too. */
#define LEAST_BUSY_SHARE 0.8
#define SPARE_WORKERS 0.25 /* a rank's other Python workers may want so many cores unnoticed */

/* Threads divide this share of each routine's time. Other routines are limited by memory. */
static const struct {
    const char *part_of_name;
    double share;
} threaded_routines[] = {
    {"gemm", 1},    {"syrk", 1},    {"herk", 1},    {"syr2k", 1},   {"her2k", 1},   {"symm", 1},
    {"hemm", 1},    {"trsm", 1},    {"trmm", 1},    {"getrf", 0.8}, {"potrf", 0.8}, {"getri", 0.8},
    {"potri", 0.8}, {"gesvd", 0.5}, {"gesv", 0.8},  {"posv", 0.8},  {"geqrf", 0.5}, {"gqr", 0.5},
    {"syev", 0.5},  {"heev", 0.5},  {"gesdd", 0.5}, {"gels", 0.5},
};

struct search {
    const struct evidence *evidence;
    const struct rank_profile *rank;
    const struct rank_cores *cores;
    int64_t wanted_threads;
    struct rows nodes;
};

/* Returns the physical cores that the rank could have for each of its Python workers. */
static int64_t find_wanted_threads(const struct search *search)
{
    const struct rank_cores *cores = search->cores;
    double ready_s = search->rank->wall_s - fmax(search->rank->blocked_s, 0);
    double workers = (ready_s + cores->others_ready_s) / search->rank->wall_s;
    double sharers = (double)cores->ranks * fmax(ceil(workers - SPARE_WORKERS), 1);
    return (int64_t)(cores->given / (double)cores->cpus_per_core / sharers);
}

/* Returns the share of a sample's time that the wanted threads would save. */
static double saved_in_blas(const struct line_samples *samples, const struct line_sample *sample,
                            const void *context)
{
    const struct search *search = context;
    if (!sample->on_main_thread || sample->node < 0 || !line_sample_is_useful(sample) ||
        (size_t)sample->node >= search->nodes.count)
        return 0;
    const struct sampled_node *node = &samples->nodes.items[sample->node];
    double call_s = node->useful_s / (double)search->nodes.numbers[NODES_calls][sample->node];
    if (node->function->kind != FUNCTION_KERNEL || !(call_s >= SHORTEST_CALL_S))
        return 0;
    double threads = (double)search->rank->blas_threads;
    double useful_threads =
        fmin((double)search->wanted_threads, threads * call_s / SHORTEST_PIECE_S);
    for (size_t i = 0; i < COUNT_OF(threaded_routines); i++)
        if (strstr(node->function->name, threaded_routines[i].part_of_name))
            return threaded_routines[i].share * (1 - threads / useful_threads);
    return 0;
}

static enum thread_setting setting_of_blas(const struct user_line *line)
{
    for (const struct native_share *native = line->natives;
         native < line->natives + USER_LINE_NATIVES && native->function; native++) {
        if (strstr(native->function->module, "mkl"))
            return SETTING_MKL;
        if (strstr(native->function->module, "blis"))
            return SETTING_BLIS;
    }
    return SETTING_OPENBLAS;
}

static bool uses_numba(const struct profile *profile)
{
    for (size_t i = 0; i < profile->function_rows.count; i++)
        if (strstr(profile->functions[i].file, "/numba/"))
            return true;
    return false;
}

/*
 * A library's own variable outranks OpenMP's. Without either, the library takes a thread for each
 * CPU of its binding. Returns false if nothing holds the line back, as with a BLAS that was built
 * without threads.
 */
static bool find_holders(struct held_threads_evidence *held, const struct search *search,
                         enum thread_setting own)
{
    const struct rank_cores *cores = search->cores;
    held->setting = cores->settings[own] || own == SETTING_NUMBA ? own : SETTING_OMP;
    held->by_setting = cores->settings[held->setting] == held->threads;
    held->by_binding = cores->first_bound / cores->cpus_per_core <= held->threads;
    int64_t pool = thread_use_of_rank(search->evidence->threads, search->rank).largest_pool;
    if (own == SETTING_NUMBA)
        pool = cores->settings[own] ?: cores->first_bound;
    return held->by_setting || held->by_binding || pool > held->threads;
}

static struct finding begin_finding(const struct search *search, int64_t threads)
{
    return (struct finding){
        .kind = FINDING_UNUSED_CORES,
        .rank = search->rank->rank,
        .held_threads = {.cores = search->cores,
                         .threads = threads,
                         .wanted_threads = search->wanted_threads},
    };
}

static struct finding find_held_blas(struct search *search)
{
    const struct evidence *evidence = search->evidence;
    int64_t rank = search->rank->rank;
    struct finding finding = begin_finding(search, search->rank->blas_threads);
    if (search->rank->blas_threads < 1 || search->rank->blas_threads >= search->wanted_threads ||
        !profile_read(evidence->profile, TABLE_NODES, rank, &search->nodes))
        return finding;
    user_line_list list = user_lines_list(evidence->lines, rank, -1, saved_in_blas, search);
    FOR_EACH (line, list)
        finding.saving_s += line->time_s;
    if (list.count)
        finding.cause_line =
            user_lines_first(evidence->lines, rank, -1, user_lines_at_site, list.items[0].site);
    free(list.items);
    if (!find_holders(&finding.held_threads, search, setting_of_blas(&finding.cause_line)))
        finding.saving_s = 0;
    return finding;
}

static double saved_in_region_s(const struct search *search, const struct parallel_line *line)
{
    if (line->rank != search->rank || !line->site || line->in_child || line->is_blas ||
        line->work_s < LEAST_BUSY_SHARE * (double)line->threads * line->region_s)
        return 0;
    return fmax(line->longest_s * (1 - (double)line->threads / (double)search->wanted_threads), 0);
}

static struct finding find_held_regions(const struct search *search)
{
    const struct evidence *evidence = search->evidence;
    const struct parallel_line *longest = NULL;
    FOR_EACH (line, evidence->threads->lines) {
        double longest_s = 0;
        if (longest)
            longest_s = saved_in_region_s(search, longest);
        if (saved_in_region_s(search, line) > longest_s)
            longest = line;
    }
    if (!longest)
        return (struct finding){0};
    struct finding finding = begin_finding(search, longest->threads);
    enum thread_setting own = SETTING_OMP;
    if (uses_numba(evidence->profile))
        own = SETTING_NUMBA;
    if (own == SETTING_NUMBA && !search->cores->settings[own] &&
        search->cores->settings[SETTING_OMP] == longest->threads)
        own = SETTING_OMP;
    if (!find_holders(&finding.held_threads, search, own))
        return finding;
    FOR_EACH (line, evidence->threads->lines)
        if (line->threads == longest->threads)
            finding.saving_s += saved_in_region_s(search, line);
    finding.cause_line = user_lines_first(evidence->lines, search->rank->rank, -1,
                                          user_lines_at_site, longest->site);
    return finding;
}

static void keep_larger(struct finding *largest, struct finding finding)
{
    if (finding.cause_line.site && finding.saving_s > largest->saving_s)
        *largest = finding;
}

static void propose(struct proposals *proposals, struct finding finding)
{
    if (!finding.cause_line.site)
        return;
    if (finding.held_threads.by_binding && !finding.held_threads.by_setting)
        finding.kind = FINDING_NARROW_BINDING;
    finding.function = finding.cause_line.function;
    finding.line = finding.cause_line.site;
    proposals_add(proposals, &finding, finding.saving_s);
}

bool propose_more_threads(struct proposals *proposals, const struct evidence *evidence)
{
    struct search search = {.evidence = evidence};
    struct finding blas = {0};
    struct finding regions = {0};
    FOR_EACH (rank, evidence->profile->ranks) {
        search.rank = rank;
        search.cores = &evidence->cores->by_rank[rank->rank];
        if (!(rank->weight > 0) || !(rank->wall_s > 0) || !search.cores->cpus_per_core ||
            evidence->profile->region)
            continue;
        search.wanted_threads = find_wanted_threads(&search);
        if (search.wanted_threads < 2)
            continue;
        keep_larger(&blas, find_held_blas(&search));
        keep_larger(&regions, find_held_regions(&search));
    }
    rows_free(&search.nodes);
    /* One setting is one fault. */
    if (blas.saving_s > 0 && regions.saving_s > 0 &&
        blas.held_threads.setting == regions.held_threads.setting) {
        double saving_s = blas.saving_s + regions.saving_s;
        keep_larger(&blas, regions);
        blas.saving_s = saving_s;
        regions = (struct finding){0};
    }
    propose(proposals, blas);
    propose(proposals, regions);
    return !evidence->profile->trace->failure.text[0];
}
