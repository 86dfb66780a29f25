#include "analysis/workers/teams.h"

#include "common/map.h"

#include <math.h>

/*
 * Teams are judged from their first work to their last, so that start-up hides no loss. Teams that
 * work for less than this share of the ranks' time count in proportion.
 */
#define WHOLE_WEIGHT_SHARE 0.25

bool teams_add(struct teams *teams, const struct profile *profile, struct team team)
{
    return ARRAY_PUSH(teams->list, team) || trace_out_of_memory(profile->trace);
}

void teams_free(struct teams *teams)
{
    free(teams->list.items);
}

double teams_efficiency_of(const struct teams *teams, const struct profile *profile,
                           enum team_kind kind)
{
    double span_s = 0;
    double offered_s = 0;
    double busy_s = 0;
    double ranks_with_teams = 0;
    struct map seen_ranks = {0};
    FOR_EACH (team, teams->list) {
        if (team->kind != kind)
            continue;
        if (!map_get(&seen_ranks, (uint64_t)team->rank))
            ranks_with_teams += team->weight;
        if (!map_put(&seen_ranks, (uint64_t)team->rank, true))
            trace_out_of_memory(profile->trace);
        span_s += team->weight * team->span_s;
        offered_s += team->weight * team->offered_s;
        busy_s += team->weight * fmin(team->busy_s, team->offered_s);
    }
    map_free(&seen_ranks);
    if (!(offered_s > 0))
        return 1;
    /* The programs of a merged trace run one job between them. */
    double ranks = 1;
    if (!trace_facts_are_merged(&profile->facts))
        ranks = (double)profile->ranks_present;
    double share_of_ranks = fmin(ranks_with_teams / ranks, 1);
    double ranks_s = profile->facts.runtime_s * ranks * share_of_ranks;
    double weight = share_of_ranks * fmin(span_s / (WHOLE_WEIGHT_SHARE * ranks_s), 1);
    return 1 - weight * (1 - busy_s / offered_s);
}

/* Returns the most workers in one team of the kind, or 1 without any. */
static double largest_size(const struct teams *teams, enum team_kind kind)
{
    double size = 1;
    FOR_EACH (team, teams->list)
        if (team->kind == kind && team->span_s > 0)
            size = fmax(size, team->offered_s / team->span_s);
    return size;
}

static double most_cores_of_rank(const struct profile *profile)
{
    double cores = 1;
    FOR_EACH (rank, profile->ranks)
        cores = fmax(cores, (double)profile->rank_rows.numbers[RANKS_cpu_count][rank->rank]);
    return cores;
}

/* A library's idle threads are no loss where the workers that call it leave them no core. */
double teams_efficiency(const struct teams *teams, const struct profile *profile)
{
    double of_callers = teams_efficiency_of(teams, profile, TEAM_OF_POOL) *
                        teams_efficiency_of(teams, profile, TEAM_OF_PYTHON_THREADS);
    double of_threads = teams_efficiency_of(teams, profile, TEAM_OF_NATIVE_THREADS);
    double callers =
        fmax(largest_size(teams, TEAM_OF_POOL), largest_size(teams, TEAM_OF_PYTHON_THREADS));
    if (callers == 1)
        return of_callers * of_threads;
    double threads = largest_size(teams, TEAM_OF_NATIVE_THREADS);
    double threads_with_cores = fmin(fmax(most_cores_of_rank(profile) / callers, 1), threads);
    return of_callers * fmin(of_threads * threads / threads_with_cores, 1);
}

double teams_parallel_efficiency(const struct teams *teams, const struct profile *profile)
{
    if (trace_facts_are_merged(&profile->facts) && teams->list.count)
        return teams_efficiency(teams, profile);
    return profile->facts.parallel_efficiency * teams_efficiency(teams, profile);
}
