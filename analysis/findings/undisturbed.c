#include "analysis/findings/undisturbed.h"

#include "analysis/findings/assumptions.h"

#include <math.h>

/*
 * A rank that lacks a core for the first share of its time explains some waiting. The second share
 * makes a finding.
 */
#define NOTICEABLE_SHARE 0.03
#define NOTABLE_SHARE 0.1

static double transfer_s(const struct profile *profile)
{
    double sum_s = 0;
    for (size_t i = 0; i < profile->ranked.count; i++) {
        const struct function_profile *call = profile->ranked.items[i];
        if (!function_communicates(call) || (call->traits & (TRAIT_STARTS_JOB | TRAIT_ENDS_JOB)))
            continue;
        double moving_s;
        if (call->bytes < 0)
            moving_s = INFINITY;
        else
            moving_s = (double)call->bytes / ASSUMED_NETWORK_BYTES_PER_S;
        sum_s += fmin(((double)call->calls * ASSUMED_MPI_CALL_S + moving_s) /
                          (double)profile->ranks_present,
                      call->mean_s);
    }
    return sum_s;
}

/*
 * The replay's ideal runtime keeps the waiting that the code causes, and drops what was lost within
 * MPI. What any rank lost outside MPI may have lengthened it.
 */
struct undisturbed undisturbed_find(const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    struct undisturbed run = {0};
    double useful_s = 0;
    double outside_s = 0;
    double longest_s = 0;
    FOR_EACH (rank, profile->ranks) {
        longest_s = fmax(longest_s, rank->useful_s - fmax(rank->descheduled_s, 0));
        useful_s += fmax(rank->useful_s, 0);
        if (isnan(rank->all_descheduled_s))
            continue;
        if (!run.worst || rank->all_descheduled_s > run.worst->all_descheduled_s)
            run.worst = rank;
        run.descheduled_s += rank->all_descheduled_s;
        outside_s += rank->descheduled_s;
    }
    if (evidence->waits->analysed)
        longest_s = fmax(longest_s, evidence->waits->ideal_s - outside_s);
    run.running_share = useful_s > 0 ? 1 - outside_s / useful_s : 1;
    run.waiting_s = longest_s - (useful_s - outside_s) / (double)profile->ranks_present;
    run.transfer_s = transfer_s(profile);
    run.runtime_s = fmax(longest_s + run.transfer_s, profile->facts.runtime_s - run.descheduled_s);
    run.outside_s = outside_s;
    if (run.worst) {
        run.is_disturbed = run.worst->all_descheduled_s > NOTICEABLE_SHARE * run.worst->wall_s;
        run.is_noisy =
            run.is_disturbed && run.worst->all_descheduled_s >= NOTABLE_SHARE * run.worst->wall_s;
    }
    return run;
}

const struct rank_profile *undisturbed_rank(const struct profile *profile, int64_t number)
{
    FOR_EACH (rank, profile->ranks)
        if (rank->rank == number && rank->useful_s > 0 && !isnan(rank->descheduled_s))
            return rank;
    return NULL;
}

enum doubt undisturbed_judge(const struct evidence *evidence, double saving_s, double left_s)
{
    if (!evidence->undisturbed->is_disturbed || !(left_s < UNDISTURBED_REMAINING_SHARE * saving_s))
        return DOUBT_NONE;
    if (evidence_matters(evidence, left_s, PHASE_WHOLE_RUN))
        return DOUBT_DISTORTED;
    return DOUBT_EXPLAINED;
}

/* The slow rank's time in the function shrinks by its own share, and the others' by theirs. */
static double steady_excess_left_s(const struct evidence *evidence, const struct excess *excess)
{
    const struct profile *profile = evidence->profile;
    const struct rank_profile *rank = undisturbed_rank(profile, excess->slow_rank);
    if (!rank)
        return excess->removal_s;
    double others_s = (double)profile->ranks_present * profile->useful_mean_s - rank->useful_s;
    double others_lost_s = evidence->undisturbed->outside_s - rank->descheduled_s;
    double slow_share = 1 - rank->descheduled_s / rank->useful_s;
    double others_share = 1 - others_lost_s / fmax(others_s, 1e-9);
    return excess->time_s * slow_share - (excess->time_s - excess->excess_s) * others_share;
}

/*
 * At worst, one rank at a time lost all that was lost outside MPI. But a fair scheduler spreads the
 * losses: in one step it leaves a rank at half the others' speed, and a time slice later still.
 */
static double moving_excess_left_s(const struct evidence *evidence, const struct excess *excess)
{
    const struct replay *replay = &evidence->waits->replay;
    double ranks = (double)evidence->profile->ranks_present;
    double steps = (double)evidence->phases->steps;
    if (replay->rounds.count)
        steps = fmax(steps, (double)replay->rounds.items[0].count);
    double worst_s = evidence->undisturbed->outside_s * (ranks - 1) / ranks;
    double fair_s = excess->mean_s * (ranks - 1) / (ranks + 1) +
                    steps * ASSUMED_TIME_SLICE_S * (ranks - 1) / ranks;
    return excess->balancing_s - fmin(worst_s, fair_s);
}

enum doubt undisturbed_judge_excess(const struct evidence *evidence, const struct excess *excess)
{
    if (excess->shape == EXCESS_MOVING)
        return undisturbed_judge(evidence, excess->balancing_s,
                                 moving_excess_left_s(evidence, excess));
    double left_share = steady_excess_left_s(evidence, excess) / excess->removal_s;
    double at_stake_s = excess_at_stake_s(excess);
    return undisturbed_judge(evidence, at_stake_s, left_share * at_stake_s);
}
