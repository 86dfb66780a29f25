#include "analysis/workers/python_threads.h"

#include <math.h>

/* Threads that together compute for less than this share of their span mostly wait outside. */
#define BUSY_TEAM_SHARE 0.5
/* The main thread works beside the others if their times exceed the span by this share. */
#define OVERLAP_SHARE 0.1

struct search {
    struct python_threads *found;
    struct teams *teams;
    const struct rank_phases *rank;
    const struct line_samples *samples;
    struct rank_timeline timeline;
};

/* A pool accounts for the idle time of its threads, and MPI's efficiencies for the time in MPI. */
static void add_worker(struct team *team, const struct thread_time *worker, bool counts_idle_time,
                       double excused_s)
{
    double busy_s = fmax(worker->active_s, fmin(worker->io_s, worker->life_s - worker->gil_s));
    if (worker->role == THREAD_OF_POOL)
        busy_s = worker->active_s + worker->inactive_in_code_s;
    team->busy_s += busy_s;
    team->offered_s += busy_s + worker->gil_s;
    if (counts_idle_time)
        team->offered_s += fmax(team->span_s - busy_s - worker->gil_s - excused_s, 0);
}

static bool add_team(struct search *search, const struct gil_group *group)
{
    const struct thread_time *main = &group->main;
    struct team team = {.kind = TEAM_OF_PYTHON_THREADS,
                        .rank = search->rank->rank->rank,
                        .weight = search->rank->weight,
                        .span_s = group->span_s};
    int64_t workers = 0;
    bool has_plain_worker = false;
    double longest_s = 0;
    double gil_s = 0;
    FOR_EACH (other, group->others) {
        const struct thread_time *worker = *other;
        if (!thread_is_worker(worker))
            continue;
        bool is_plain = worker->role == THREAD_PLAIN;
        add_worker(&team, worker, is_plain, fmax(worker->comm_s, main->comm_s));
        workers++;
        has_plain_worker |= is_plain;
        longest_s = fmax(longest_s, worker->active_s + worker->gil_s);
        gil_s += worker->gil_s;
    }
    /* A main thread that works only while the others rest takes the place of one of them. */
    bool overlaps = main->active_s + main->gil_s + longest_s > (1 + OVERLAP_SHARE) * team.span_s;
    if (thread_is_worker(main) && overlaps) {
        add_worker(&team, main, has_plain_worker, main->comm_s);
        workers++;
        gil_s += main->gil_s;
    } else if (!overlaps && has_plain_worker) {
        team.busy_s += main->active_s;
    }
    if (workers < 2 || (has_plain_worker && team.busy_s < BUSY_TEAM_SHARE * team.span_s))
        return true;
    const struct profile *profile = search->timeline.profile;
    search->found->gil_s += team.weight * gil_s / (double)profile->ranks_present;
    return teams_add(search->teams, profile, team);
}

/* Ranks that may use the same CPUs get equal parts of them. */
static double cores_of_rank(const struct profile *profile, const struct rank_profile *rank)
{
    const struct rows *rows = &profile->rank_rows;
    double neighbours = 0;
    double on_host = 0;
    for (size_t r = 0; r < rows->count; r++) {
        if (strcmp(rows_text(rows, RANKS_host, r), rank->host) != 0)
            continue;
        on_host++;
        neighbours += strcmp(rows_text(rows, RANKS_cpus, r), rank->cpus) == 0;
    }
    double cores = (double)rows->numbers[RANKS_cpu_count][rank->rank] / fmax(neighbours, 1);
    int64_t quota_millicores = rows->numbers[RANKS_quota_millicores][rank->rank];
    if (quota_millicores > 0)
        cores = fmin(cores, (double)quota_millicores / 1000 / fmax(on_host, 1));
    return cores;
}

/* Returns the number of threads from `first` on that belong to its process. */
static size_t count_of_process(const struct thread_time *first, const struct thread_time *end)
{
    size_t count = 1;
    while (first + count < end && first[count].thread->pid == first->thread->pid)
        count++;
    return count;
}

/* Returns how many of the rank's processes work at one time, on average while its children work. */
static double count_busy_processes(const struct search *search, const struct thread_time *times,
                                   const struct thread_time *end)
{
    const struct rank_profile *rank = search->rank->rank;
    int64_t rank_pid = search->timeline.profile->rank_rows.numbers[RANKS_pid][rank->rank];
    struct interval extent = {.from_ns = INT64_MAX, .to_ns = INT64_MIN};
    for (const struct thread_time *time = times; time < end; time++) {
        if (time->thread->pid == rank_pid)
            continue;
        extent.from_ns = MIN(extent.from_ns, time->sampled.from_ns);
        extent.to_ns = MAX(extent.to_ns, time->sampled.to_ns);
    }
    double extent_s = rank->lifetime_s;
    if (extent.from_ns < extent.to_ns)
        extent_s = ((double)extent.to_ns - (double)extent.from_ns) / 1e9;
    double processes = 0;
    for (size_t count = 0; times < end; times += count) {
        count = count_of_process(times, end);
        double active_s = 0;
        for (size_t i = 0; i < count; i++)
            active_s += times[i].active_s;
        if (times->thread->pid != rank_pid)
            processes += fmin(active_s / extent_s, 1);
    }
    return fmax(processes, 1);
}

/* Children that work side by side share the rank's cores, and their savings overlap. */
static bool look_at_processes(struct search *search, const struct thread_time *times,
                              const struct thread_time *end)
{
    const struct profile *profile = search->timeline.profile;
    const struct rank_profile *rank = search->rank->rank;
    double rank_cores = cores_of_rank(profile, rank);
    double busy_processes = count_busy_processes(search, times, end);
    struct gil_loss worst = {0};
    double saving_s = 0;
    double waiting_s = 0;
    for (size_t count = 0; times < end; times += count) {
        count = count_of_process(times, end);
        bool is_child = times->thread->pid != profile->rank_rows.numbers[RANKS_pid][rank->rank];
        double sharers = is_child ? busy_processes : 1;
        struct gil_group group;
        bool well = gil_group_form(&group, &search->timeline, search->samples, times, count) &&
                    add_team(search, &group);
        struct gil_loss loss = gil_loss_of(&group, fmax(rank_cores / sharers, 1));
        gil_group_free(&group);
        if (!well)
            return false;
        saving_s += loss.saving_s / sharers;
        if (loss.saving_s > 0)
            waiting_s += loss.waiting_s / sharers;
        if (loss.saving_s > worst.saving_s)
            worst = loss;
    }
    worst.rank = rank->rank;
    worst.saving_s = saving_s;
    worst.waiting_s = waiting_s;
    return !(saving_s > 0) || ARRAY_PUSH(search->found->losses, worst) ||
           trace_out_of_memory(profile->trace);
}

static int by_process(const void *left, const void *right)
{
    const struct thread *a = ((const struct thread_time *)left)->thread;
    const struct thread *b = ((const struct thread_time *)right)->thread;
    return ORDER(a->pid, b->pid) ?: ORDER(a->number, b->number);
}

static bool look_at_rank(struct search *search, struct user_lines *lines)
{
    int64_t rank = search->rank->rank->rank;
    struct thread_time *times = NULL;
    search->samples = user_lines_samples(lines, rank);
    if (rank_timeline_open(&search->timeline, lines->profile, rank))
        times = thread_times_find(&search->timeline, search->samples);
    size_t count = search->timeline.threads.count;
    if (times)
        qsort(times, count, sizeof *times, by_process);
    bool well = times && look_at_processes(search, times, times + count);
    free(times);
    rank_timeline_close(&search->timeline);
    return well;
}

bool python_threads_find(struct python_threads *threads, struct teams *teams,
                         struct user_lines *lines, const struct phases *phases)
{
    const struct profile *profile = lines->profile;
    /* The samples of a thread's activity are not kept by region. */
    if (profile->region || !profile->facts.python[0])
        return true;
    FOR_EACH (rank, phases->ranks) {
        struct search search = {.found = threads, .teams = teams, .rank = rank};
        if (trace_rank_rows(profile->trace, TABLE_THREADS, rank->rank->rank) > 1 &&
            !look_at_rank(&search, lines))
            return false;
    }
    return true;
}

void python_threads_free(struct python_threads *threads)
{
    free(threads->losses.items);
}
