#include "analysis/findings/binding.h"

#include "common/map.h"

#include <math.h>

/*
 * Workers must queue for this share of a binding's time. Threads that only hand a lock to each
 * other queue for less.
 */
#define LEAST_QUEUED_SHARE 0.15
/* A thread counts as a worker if it runs for this share of the busiest worker's time. */
#define LEAST_WORKER_SHARE 0.25
/* Threads that share the GIL wait for more than this share of their running time. */
#define GIL_WAITING_SHARE 0.2

static double known_s(const struct profile *profile, int column, int64_t rank)
{
    return fmax((double)profile->rank_rows.numbers[column][rank], 0) / 1e9;
}

/*
 * Threads that run the interpreter take turns on any number of cores. Those of a Python without a
 * GIL do not, and are told by how seldom they wait.
 */
static double python_workers_ready_s(const struct evidence *evidence, int64_t rank)
{
    double ready_s = evidence->cores->by_rank[rank].others_ready_s;
    if (!(ready_s > 0))
        return 0;
    double interpreting_s = 0;
    double waiting_s = 0;
    const struct line_samples *samples = user_lines_samples(evidence->lines, rank);
    FOR_EACH (sample, samples->list) {
        if (sample->on_main_thread || sample->in_child || sample->native)
            continue;
        if (sample_state_is_running(sample->state))
            interpreting_s += sample->time_s;
        else if (sample->state != SAMPLE_IN_CALLEE)
            waiting_s += sample->time_s;
    }
    if (waiting_s > GIL_WAITING_SHARE * interpreting_s)
        return fmax(ready_s - interpreting_s, 0);
    return ready_s;
}

/*
 * Returns for how long the rank's threads and children wanted a core. Native threads are taken to
 * fare as the main thread does.
 */
static double ready_s(const struct evidence *evidence, const struct rank_profile *rank)
{
    double running_s = known_s(evidence->profile, RANKS_running_ns, rank->rank);
    double main_s = running_s + known_s(evidence->profile, RANKS_queued_ns, rank->rank);
    double native_s = thread_use_of_rank(evidence->threads, rank).workers_s;
    return main_s + python_workers_ready_s(evidence, rank->rank) +
           native_s * fmax(main_s / running_s, 1);
}

/*
 * Returns the time of the rank's cores. It includes what others took, which a wider binding need
 * not cure.
 */
static double served_s(const struct profile *profile, const struct rank_profile *rank,
                       const struct rank_cores *cores)
{
    double own_s = known_s(profile, RANKS_running_ns, rank->rank) +
                   known_s(profile, RANKS_other_threads_ns, rank->rank);
    double busy_s = known_s(profile, RANKS_cpus_busy_ns, rank->rank);
    if (!(busy_s > 0))
        busy_s = (double)cores->bound * rank->wall_s;
    return fmax(own_s, busy_s / (double)cores->sharing);
}

static double count_python_workers(struct user_lines *lines, int64_t rank)
{
    struct map running_ns = {0}; /* maps a thread to its running time + 1 */
    uint64_t most_ns = 0;
    const struct line_samples *samples = user_lines_samples(lines, rank);
    FOR_EACH (sample, samples->list) {
        if (!sample_state_is_running(sample->state) || user_line_imports(sample->site))
            continue;
        uint64_t sum_ns = MAX(map_get(&running_ns, (uint64_t)sample->thread), 1);
        sum_ns += (uint64_t)fmin(sample->time_s * 1e9, 1e15);
        if (map_put(&running_ns, (uint64_t)sample->thread, sum_ns) && sum_ns > most_ns)
            most_ns = sum_ns;
    }
    double count = 0;
    for (size_t i = 0; i < running_ns.capacity; i++)
        count += (double)running_ns.entries[i].value > LEAST_WORKER_SHARE * (double)most_ns;
    map_free(&running_ns);
    return count;
}

/*
 * While k workers share b cores, k - b of them queue. So the time in the queue tells for how long
 * they shared the cores.
 */
static struct finding judge_rank(const struct evidence *evidence, const struct rank_profile *rank)
{
    const double rounding = 0.1;
    const struct rank_cores *cores = &evidence->cores->by_rank[rank->rank];
    double bound = (double)cores->bound / (double)cores->sharing;
    double fair = floor(cores->reachable / (double)cores->ranks);
    if (bound < 1 || fair < bound + 1)
        return (struct finding){0};
    double had_s = served_s(evidence->profile, rank, cores);
    double queued_s = ready_s(evidence, rank) - had_s;
    if (!(had_s > 0) || !(queued_s > LEAST_QUEUED_SHARE * had_s))
        return (struct finding){0};
    double workers = fmax(ceil(bound * (1 + queued_s / had_s) - rounding), floor(bound) + 1);
    workers = fmax(workers, count_python_workers(evidence->lines, rank->rank));
    double shared_s = fmin(queued_s / (workers - bound), rank->wall_s);
    return (struct finding){
        .kind = FINDING_NARROW_BINDING,
        .rank = rank->rank,
        .held_threads = {.cores = cores,
                         .threads = (int64_t)fmin(workers, INT32_MAX),
                         .wanted_threads = (int64_t)fmin(workers, fair),
                         .by_binding = true,
                         .do_queue = true},
        .claim = {.depth = DEPTH_MACHINE, .spinning = true},
        .saving_s = shared_s * (1 - bound / fmin(workers, fair)),
    };
}

bool binding_find(struct finding *finding, const struct evidence *evidence)
{
    *finding = (struct finding){0};
    FOR_EACH (rank, evidence->profile->ranks) {
        if (!(rank->weight > 0) || isnan(rank->all_descheduled_s) ||
            !evidence->cores->by_rank[rank->rank].first_bound)
            continue;
        struct finding found = judge_rank(evidence, rank);
        if (found.saving_s > finding->saving_s)
            *finding = found;
    }
    return evidence_matters(evidence, finding->saving_s, PHASE_WHOLE_RUN);
}
