#include "analysis/findings/competitors.h"

#include "common/rank_list.h"

#include <math.h>

#define EXPLAINING_SHARE 0.3 /* a share of the rank's time without a core */
/* Other threads are idle if they run for less than this share of the main thread's time. */
#define ACTIVE_SHARE 0.05
/* A rank that loses this share of its time loses more than chance takes on an idle node. */
#define MISPLACED_SHARE 0.3
enum { MOST_CPUS = 1024 };

/* A load is the job's use of one rank's CPUs. A rank that may run elsewhere too counts in part. */
struct load {
    double ranks;
    double threads;
    double blas_threads;
    double main_s;
    double other_threads_s;
    double unseen_s; /* the time in which ranks were starting or ending, and may have run */
};

static double known_s(const struct profile *profile, int column, int64_t rank)
{
    return fmax((double)profile->rank_rows.numbers[column][rank], 0) / 1e9;
}

static double share_among(const char *cpus, const char *among)
{
    if (strcmp(cpus, among) == 0)
        return 1;
    double all = 0;
    double common = 0;
    for (long cpu = 0; cpu < MOST_CPUS; cpu++) {
        bool included = rank_list_contains(cpus, cpu);
        all += included;
        common += included && rank_list_contains(among, cpu);
    }
    return all ? common / all : 0;
}

/* Returns for how long the spans of two ranks overlap. */
static double time_together_s(const struct profile *profile, int64_t one, int64_t other)
{
    const int64_t *starts_ns = profile->rank_rows.numbers[RANKS_span_start_ns];
    const int64_t *ends_ns = profile->rank_rows.numbers[RANKS_span_end_ns];
    double from_ns = fmax((double)starts_ns[one], (double)starts_ns[other]);
    double to_ns = fmin((double)ends_ns[one], (double)ends_ns[other]);
    return fmax(to_ns - from_ns, 0) / 1e9;
}

/* Returns how many of a rank's threads wanted a core at once. */
static double count_active_threads(const struct profile *profile, int64_t rank, double blas_threads)
{
    double main_s = known_s(profile, RANKS_running_ns, rank);
    double others_s = known_s(profile, RANKS_other_threads_ns, rank);
    if (!(others_s > ACTIVE_SHARE * main_s))
        return 1;
    double counted =
        fmax((double)profile->rank_rows.numbers[RANKS_busy_threads][rank], blas_threads);
    /* Threads that had ended were not counted, but their time was. */
    double main_ready_s = main_s + known_s(profile, RANKS_off_core_ns, rank);
    return fmax(counted, 1 + ceil(others_s / main_ready_s - 0.25));
}

/* Adds up the load on a rank's CPUs over all of the job's ranks, chosen or not. */
static struct load load_beside(const struct profile *profile, const struct rank_profile *rank)
{
    const struct rows *rows = &profile->rank_rows;
    int64_t *const *column = rows->numbers;
    struct load load = {0};
    for (int64_t r = 0; r < (int64_t)rows->count; r++) {
        if (strcmp(rows_text(rows, RANKS_host, (size_t)r), rank->host) != 0)
            continue;
        double share = share_among(rows_text(rows, RANKS_cpus, (size_t)r), rank->cpus);
        double main_s = known_s(profile, RANKS_running_ns, r);
        double others_s = known_s(profile, RANKS_other_threads_ns, r);
        double blas_threads = fmax((double)column[RANKS_blas_threads][r], 1);
        double threads = count_active_threads(profile, r, blas_threads);
        double seen_s = 0;
        if (main_s > 0)
            seen_s = time_together_s(profile, r, rank->rank);
        load.ranks += share;
        load.threads += share * fmin(threads, INT32_MAX);
        load.blas_threads += share * blas_threads;
        load.main_s += share * main_s;
        load.other_threads_s += share * others_s;
        load.unseen_s += share * fmax(rank->wall_s - seen_s, 0);
    }
    return load;
}

static double time_lost_to_ranks(const struct load *load, double cores)
{
    return (load->main_s + load->unseen_s) * fmax(1 - cores / load->ranks, 0);
}

static double time_lost_to_threads(const struct load *load, double cores)
{
    if (!(load->threads > cores))
        return 0;
    double surplus_share = (load->threads - cores) / (load->threads - load->ranks);
    return load->other_threads_s * fmin(surplus_share, 1);
}

/*
 * Returns for how long other processes ran on the rank's CPUs. If the CPUs' busy time is unknown,
 * those processes are blamed for `unexplained_s`.
 */
static double time_lost_to_processes(const struct profile *profile, int64_t rank,
                                     const struct load *load, double unexplained_s)
{
    if (profile->rank_rows.numbers[RANKS_cpus_busy_ns][rank] < 0)
        return unexplained_s;
    double busy_s = known_s(profile, RANKS_cpus_busy_ns, rank);
    return busy_s - load->main_s - load->other_threads_s - load->unseen_s;
}

static enum finding_kind kind_of_largest_loss(double most_s, double ranks_s, double threads_s)
{
    if (most_s == ranks_s)
        return FINDING_SHARED_CORES;
    if (most_s == threads_s)
        return FINDING_TOO_MANY_THREADS;
    return FINDING_BUSY_NODE;
}

/* The job is to blame only for the part of its ranks and threads that exceeds the cores. */
bool competitors_find(struct finding *finding, const struct profile *profile,
                      const struct rank_profile *rank)
{
    int64_t *const *column = profile->rank_rows.numbers;
    int64_t r = rank->rank;
    struct load load = load_beside(profile, rank);
    double cores = (double)column[RANKS_cpu_count][r];
    double lost_s = rank->all_descheduled_s;
    if (cores < 1)
        return false;
    double ranks_s = time_lost_to_ranks(&load, cores);
    double threads_s = time_lost_to_threads(&load, cores);
    double stolen_s = known_s(profile, RANKS_stolen_ns, r) / cores;
    double foreign_s = time_lost_to_processes(profile, r, &load, lost_s - ranks_s - threads_s);
    double outsiders_s = fmax(foreign_s, 0) + stolen_s;
    double most_s = fmax(fmax(ranks_s, threads_s), outsiders_s);
    if (known_s(profile, RANKS_throttled_ns, r) >= lost_s / 2)
        finding->kind = FINDING_CPU_QUOTA;
    else if (most_s >= EXPLAINING_SHARE * lost_s)
        finding->kind = kind_of_largest_loss(most_s, ranks_s, threads_s);
    else if (load.ranks > 1 && lost_s >= MISPLACED_SHARE * rank->wall_s)
        finding->kind = FINDING_SHARED_CORES;
    else
        return false;
    finding->rank = r;
    finding->machine = (struct machine_evidence){
        .host = rank->host,
        .cpus = rank->cpus,
        .descheduled_share = lost_s / rank->wall_s,
        .cores = column[RANKS_cpu_count][r],
        .ranks = (int64_t)ceil(load.ranks - 1e-6),
        .threads = (int64_t)ceil(load.threads - 1e-6),
        .foreign_cores = outsiders_s / rank->wall_s,
        .quota_cores = (double)column[RANKS_quota_millicores][r] / 1000,
        .threads_are_blas = load.blas_threads > cores && load.blas_threads >= load.threads,
        .is_stolen = stolen_s > foreign_s};
    return true;
}
