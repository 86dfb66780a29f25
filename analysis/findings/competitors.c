#include "analysis/findings/competitors.h"

#include "common/rank_list.h"

#include <math.h>

#define EXPLAINING_SHARE 0.3 /* of the rank's time without a core */
#define ACTIVE_SHARE 0.05    /* of the main thread's time on a core, below which others are idle */
#define MISPLACED_SHARE 0.3  /* of the rank's time, beyond what chance does on an idle node */
enum { MOST_CPUS = 1024 };

/* The job's use of one rank's CPUs. A rank that may run elsewhere too counts in part. */
struct load {
    double ranks, threads, blas_threads;
    double main_s, other_threads_s;
    double unseen_s; /* in which a rank was starting or ending, and may have run */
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

/* Over all of the job's ranks, chosen or not. */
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
        double together_ns = fmin((double)column[RANKS_span_end_ns][r],
                                  (double)column[RANKS_span_end_ns][rank->rank]) -
                             fmax((double)column[RANKS_span_start_ns][r],
                                  (double)column[RANKS_span_start_ns][rank->rank]);
        /* Threads that had ended were not counted, but their time was. */
        double threads =
            others_s > ACTIVE_SHARE * main_s
                ? fmax(
                      fmax((double)column[RANKS_busy_threads][r], blas_threads),
                      1 + ceil(others_s / (main_s + known_s(profile, RANKS_off_core_ns, r)) - 0.25))
                : 1;
        load.ranks += share;
        load.threads += share * fmin(threads, INT32_MAX);
        load.blas_threads += share * blas_threads;
        load.main_s += share * main_s;
        load.other_threads_s += share * others_s;
        load.unseen_s += share * fmax(rank->wall_s - (main_s ? fmax(together_ns, 0) / 1e9 : 0), 0);
    }
    return load;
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
    double ranks_s = (load.main_s + load.unseen_s) * fmax(1 - cores / load.ranks, 0);
    double threads_s =
        load.threads > cores
            ? load.other_threads_s * fmin((load.threads - cores) / (load.threads - load.ranks), 1)
            : 0;
    double stolen_s = known_s(profile, RANKS_stolen_ns, r) / cores;
    double foreign_s = column[RANKS_cpus_busy_ns][r] < 0
                           ? lost_s - ranks_s - threads_s
                           : known_s(profile, RANKS_cpus_busy_ns, r) - load.main_s -
                                 load.other_threads_s - load.unseen_s;
    double outsiders_s = fmax(foreign_s, 0) + stolen_s;
    double most_s = fmax(fmax(ranks_s, threads_s), outsiders_s);
    if (known_s(profile, RANKS_throttled_ns, r) >= lost_s / 2)
        finding->kind = FINDING_CPU_QUOTA;
    else if (most_s >= EXPLAINING_SHARE * lost_s)
        finding->kind = most_s == ranks_s     ? FINDING_SHARED_CORES
                        : most_s == threads_s ? FINDING_TOO_MANY_THREADS
                                              : FINDING_BUSY_NODE;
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
