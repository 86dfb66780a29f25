#include "analysis/workers/thread_use.h"

#include <math.h>
#include <sys/param.h>

/* Threads that are woken for less than this, or this share of their team's time, are no team. */
#define LEAST_PARALLEL_S 0.05
#define LEAST_PARALLEL_SHARE 0.05
/* A rank that lacks a core for this share of its running time also waits for workers that do. */
#define DISTURBED_SHARE 0.1
/* Other programs that take so many cores of a full node disturb a rank too. */
#define FOREIGN_CORES 0.2
/*
 * The starter's waits last if, from one sample to the next, this share more of them go on than
 * chance explains.
 */
#define LASTING_SHARE 0.2

static int64_t id_of(const struct function_profile *site)
{
    return site ? site->id : -1;
}

static int by_line(const struct thread_work *a, const struct thread_work *b)
{
    return ORDER(a->pid, b->pid) ?: ORDER(a->pool, b->pool) ?: ORDER(id_of(a->site), id_of(b->site));
}

static int by_member(const void *left, const void *right)
{
    const struct thread_work *a = left;
    const struct thread_work *b = right;
    return by_line(a, b) ?: ORDER(a->member, b->member);
}

static double seconds(int64_t time_ns)
{
    return fmax((double)time_ns, 0) / 1e9;
}

static struct thread_work describe_row(const struct profile *profile, const struct rows *rows,
                                       size_t i)
{
    int64_t *const *column = rows->numbers;
    struct thread_work work = {
        .pid = column[THREAD_WORK_pid][i],
        .member = column[THREAD_WORK_member][i],
        .pool = column[THREAD_WORK_pool][i],
        .runtime = (enum thread_runtime)column[THREAD_WORK_runtime][i],
        .samples = column[THREAD_WORK_samples][i],
        .working_s = seconds(column[THREAD_WORK_working_ns][i]),
        .blas_s = seconds(column[THREAD_WORK_blas_ns][i]),
        .spinning_s = seconds(column[THREAD_WORK_spinning_ns][i]),
        .asleep_s = seconds(column[THREAD_WORK_asleep_ns][i]),
        .still_waiting_s = seconds(column[THREAD_WORK_still_waiting_ns][i]),
        .when = {column[THREAD_WORK_first_ns][i], column[THREAD_WORK_last_ns][i]},
    };
    if (column[THREAD_WORK_function][i] >= 0 && column[THREAD_WORK_site][i] >= 0) {
        work.function = &profile->functions[column[THREAD_WORK_function][i]];
        work.site = &profile->functions[column[THREAD_WORK_site][i]];
    }
    return work;
}

/* Several threads may have started regions from one line. */
static void merge_rows(thread_work_list *list)
{
    SORT(*list, by_member);
    size_t kept = 0;
    FOR_EACH (work, *list) {
        struct thread_work *sum = NULL;
        if (kept)
            sum = &list->items[kept - 1];
        if (!sum || by_member(sum, work) != 0) {
            list->items[kept++] = *work;
            continue;
        }
        sum->samples += work->samples;
        sum->working_s += work->working_s;
        sum->blas_s += work->blas_s;
        sum->spinning_s += work->spinning_s;
        sum->asleep_s += work->asleep_s;
        sum->still_waiting_s += work->still_waiting_s;
        sum->when.from_ns = MIN(sum->when.from_ns, work->when.from_ns);
        sum->when.to_ns = MAX(sum->when.to_ns, work->when.to_ns);
    }
    list->count = kept;
}

bool thread_work_read(thread_work_list *list, const struct profile *profile, int64_t rank)
{
    struct trace *trace = profile->trace;
    enum table_id table = TABLE_THREAD_WORK;
    int64_t functions = trace->rows[TABLE_FUNCTIONS];
    list->count = 0;
    if (profile->region || !trace_rank_rows(trace, table, rank))
        return true;
    struct rows rows = {0};
    bool well = trace_read_rank(trace, table, rank, &rows) &&
                trace_check_range(trace, table, &rows, THREAD_WORK_function, -1, functions) &&
                trace_check_range(trace, table, &rows, THREAD_WORK_site, -1, functions) &&
                trace_check_range(trace, table, &rows, THREAD_WORK_samples, 0, INT64_C(1) << 40);
    for (size_t i = 0; i < rows.count && well; i++)
        well = ARRAY_PUSH(*list, describe_row(profile, &rows, i)) || trace_out_of_memory(trace);
    rows_free(&rows);
    merge_rows(list);
    return well;
}

double thread_work_share_within(const struct thread_work *work, struct interval interval)
{
    double first_ns = (double)work->when.from_ns;
    double last_ns = fmax((double)work->when.to_ns, first_ns + 1);
    double overlap_ns =
        fmin(last_ns, (double)interval.to_ns) - fmax(first_ns, (double)interval.from_ns);
    return fmax(overlap_ns, 0) / fmax(last_ns - first_ns, 1);
}

/* These are one team's sums. `in_regions_s` and the next two are over its threads. */
struct team_sums {
    int64_t threads;
    double serial_s;
    double parallel_s;
    double in_regions_s;
    double unbalanced_s; /* as if each thread worked for as long as the longest at its line */
    double work_s;
    double extent_s; /* from the first region to the last, of the line for which that is longest */
};

/* This is what the teams offered, and what is left of that after each factor. */
struct job_sums {
    double offered_s;
    double after_serial_s;
    double after_scheduling_s;
    double busy_s;
};

struct finder {
    struct thread_use *use;
    struct teams *teams;
    const struct profile *profile;
    const struct rank_profile *rank;
    bool is_disturbed; /* the rank's threads have lacked cores */
    struct team_sums team;
    struct job_sums job;
};

/* Returns for how long other programs ran on the rank's CPUs. */
static double foreign_s(const struct profile *profile, const struct rank_profile *rank)
{
    const struct rows *rows = &profile->rank_rows;
    double time_s = seconds(rows->numbers[RANKS_cpus_busy_ns][rank->rank]);
    for (size_t r = 0; r < rows->count; r++)
        if (strcmp(rows_text(rows, RANKS_host, r), rank->host) == 0 &&
            strcmp(rows_text(rows, RANKS_cpus, r), rank->cpus) == 0)
            time_s -= seconds(rows->numbers[RANKS_running_ns][r]) +
                      seconds(rows->numbers[RANKS_other_threads_ns][r]);
    return time_s;
}

/* The kernel's counts are of the main thread, so those of its CPUs speak for the workers. */
static bool lacks_cores(const struct profile *profile, const struct rank_profile *rank)
{
    int64_t *const *column = profile->rank_rows.numbers;
    double busy_s = seconds(column[RANKS_cpus_busy_ns][rank->rank]);
    bool is_full = busy_s > ((double)column[RANKS_cpu_count][rank->rank] - 1) * rank->wall_s;
    return rank->all_descheduled_s >
               DISTURBED_SHARE * seconds(column[RANKS_running_ns][rank->rank]) ||
           (is_full && foreign_s(profile, rank) > FOREIGN_CORES * rank->wall_s);
}

static void add_thread(struct parallel_line *line, double work_s)
{
    line->threads++;
    line->work_s += work_s;
    line->longest_s = fmax(line->longest_s, work_s);
    line->shortest_s = fmin(line->shortest_s, work_s);
}

/* Waits that outlast a sample are for another thread's work, and no cost of starting a region. */
static bool waits_last(const struct thread_work *starter)
{
    double waiting_s = starter->spinning_s + starter->asleep_s;
    double chance = waiting_s / (waiting_s + starter->working_s);
    return starter->still_waiting_s > (chance + LASTING_SHARE) * waiting_s;
}

/* TBB wakes threads that a limit then keeps out of the region. A row without a line is no proof. */
static bool takes_part(const struct thread_work *worker)
{
    return worker->working_s > 0 || (worker->site && worker->runtime != RUNTIME_TBB);
}

/* `rows` are those of one line. A BLAS's small calls use no threads, and go to `serial_s`. */
static struct parallel_line sum_line(const struct finder *finder, const struct thread_work *rows,
                                     size_t count, double *serial_s)
{
    int64_t own_pid = finder->profile->rank_rows.numbers[RANKS_pid][finder->rank->rank];
    struct parallel_line line = {.rank = finder->rank,
                                 .site = rows->site,
                                 .in_child = rows->pid != own_pid,
                                 .shortest_s = INFINITY};
    struct thread_work starter = {0};
    double blas_s = 0;
    for (const struct thread_work *work = rows; work < rows + count; work++) {
        blas_s += work->blas_s;
        if (work->site)
            line.samples += work->samples;
        if (!work->member)
            starter = *work;
        else if (takes_part(work))
            add_thread(&line, work->working_s);
    }
    line.is_blas = blas_s > (line.work_s + starter.working_s) / 2;
    *serial_s = line.is_blas ? fmax(starter.working_s - line.longest_s, 0) : 0;
    if (rows->runtime != RUNTIME_WORKQUEUE || !line.threads)
        add_thread(&line, starter.working_s - *serial_s);
    line.region_s = starter.working_s - *serial_s + starter.spinning_s + starter.asleep_s;
    if (finder->is_disturbed)
        line.region_s = line.longest_s;
    line.slowest_s = line.longest_s;
    if (waits_last(&starter) && !isnan(finder->rank->all_descheduled_s))
        line.slowest_s = fmax(line.longest_s, line.region_s);
    return line;
}

static bool add_line(struct finder *finder, const struct thread_work *rows, size_t count)
{
    struct team_sums *team = &finder->team;
    if (rows->runtime == RUNTIME_NONE) {
        team->serial_s += rows->working_s;
        return true;
    }
    double serial_s;
    struct parallel_line line = sum_line(finder, rows, count, &serial_s);
    team->serial_s += serial_s;
    if (line.threads < 2) {
        team->serial_s += line.region_s;
    } else {
        team->threads = MAX(team->threads, line.threads);
        team->parallel_s += line.region_s;
        team->in_regions_s += (double)line.threads * line.region_s;
        team->unbalanced_s += (double)line.threads * line.slowest_s;
        team->work_s += line.work_s;
        team->extent_s =
            fmax(team->extent_s, ((double)rows->when.to_ns - (double)rows->when.from_ns) / 1e9);
    }
    return !(line.work_s > 0) || ARRAY_PUSH(finder->use->lines, line) ||
           trace_out_of_memory(finder->profile->trace);
}

static bool add_team(struct finder *finder)
{
    struct team_sums sums = finder->team;
    finder->team = (struct team_sums){0};
    double span_s = sums.serial_s + sums.parallel_s;
    if (sums.parallel_s < fmax(LEAST_PARALLEL_S, LEAST_PARALLEL_SHARE * span_s))
        return true;
    struct team team = {.kind = TEAM_OF_NATIVE_THREADS,
                        .rank = finder->rank->rank,
                        .weight = finder->rank->weight,
                        .span_s = span_s,
                        .offered_s = (double)sums.threads * span_s,
                        .busy_s = sums.serial_s + fmin(sums.work_s, sums.in_regions_s)};
    /* The span is weighed against the runtime, which includes the time without a core. */
    if (finder->is_disturbed)
        team.span_s = fmax(span_s, sums.extent_s);
    struct job_sums *job = &finder->job;
    job->offered_s += team.weight * team.offered_s;
    job->after_serial_s += team.weight * (sums.serial_s + sums.in_regions_s);
    job->after_scheduling_s +=
        team.weight * (sums.serial_s + fmin(sums.unbalanced_s, sums.in_regions_s));
    job->busy_s += team.weight * team.busy_s;
    finder->use->threads = MAX(finder->use->threads, sums.threads);
    return teams_add(finder->teams, finder->profile, team);
}

static bool add_rank_threads(struct finder *finder, const thread_work_list *list)
{
    int64_t *const *column = finder->profile->rank_rows.numbers;
    int64_t r = finder->rank->rank;
    struct interval runtime = {column[RANKS_span_start_ns][r], column[RANKS_span_end_ns][r]};
    struct rank_threads threads = {.rank = finder->rank};
    int64_t pool_threads = 0;
    FOR_EACH (work, *list) {
        double share = thread_work_share_within(work, runtime);
        threads.spinning_s += share * work->spinning_s;
        if (work->member)
            threads.workers_s += share * (work->working_s + work->spinning_s);
        if (work == list->items || by_line(work - 1, work) != 0)
            pool_threads = work->runtime != RUNTIME_WORKQUEUE;
        pool_threads += work->member != 0;
        if (work->pid == column[RANKS_pid][r])
            threads.largest_pool = MAX(threads.largest_pool, pool_threads);
    }
    return ARRAY_PUSH(finder->use->ranks, threads) || trace_out_of_memory(finder->profile->trace);
}

static bool add_rank(struct finder *finder, const thread_work_list *list)
{
    const struct thread_work *rows = list->items;
    finder->is_disturbed = lacks_cores(finder->profile, finder->rank);
    bool well = add_rank_threads(finder, list);
    size_t first = 0;
    for (size_t end = 1; end <= list->count && well; end++) {
        if (end < list->count && by_line(&rows[first], &rows[end]) == 0)
            continue;
        well = add_line(finder, &rows[first], end - first);
        if (end == list->count || rows[end].pid != rows[first].pid)
            well = well && add_team(finder);
        first = end;
    }
    return well;
}

/* Teams that work only briefly count in proportion, and so does each of their losses. */
static struct thread_factors find_factors(const struct job_sums *job, double efficiency)
{
    double lost_s = job->offered_s - job->busy_s;
    double weight = lost_s > 0 ? (1 - efficiency) / lost_s : 0;
    double after_serial = 1 - weight * (job->offered_s - job->after_serial_s);
    double after_scheduling = 1 - weight * (job->offered_s - job->after_scheduling_s);
    return (struct thread_factors){.serial = after_serial,
                                   .scheduling = after_scheduling / after_serial,
                                   .balance = efficiency / after_scheduling};
}

bool thread_use_find(struct thread_use *use, struct teams *teams, const struct profile *profile)
{
    struct finder finder = {.use = use, .teams = teams, .profile = profile};
    thread_work_list list = {0};
    bool well = true;
    FOR_EACH (rank, profile->ranks) {
        if (!well || !(rank->weight > 0))
            continue;
        finder.rank = rank;
        well = thread_work_read(&list, profile, rank->rank) &&
               (!list.count || add_rank(&finder, &list));
    }
    free(list.items);
    use->factors =
        find_factors(&finder.job, teams_efficiency_of(teams, profile, TEAM_OF_NATIVE_THREADS));
    return well;
}

void thread_use_free(struct thread_use *use)
{
    free(use->lines.items);
    free(use->ranks.items);
}

struct rank_threads thread_use_of_rank(const struct thread_use *use,
                                       const struct rank_profile *rank)
{
    FOR_EACH (threads, use->ranks)
        if (threads->rank == rank)
            return *threads;
    return (struct rank_threads){0};
}
