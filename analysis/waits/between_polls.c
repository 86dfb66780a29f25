#include "analysis/waits/between_polls.h"

#include <math.h>

#define NOTABLE_SHARE 0.01 /* a share of the runtime */

/*
 * Returns the usual waiting between polls as shares of the useful time. The shares stand for the
 * ranks that were not replayed.
 */
static struct poll_waits usual_shares(const struct profile *profile, const struct waits *waits)
{
    struct poll_waits sum = {0};
    double useful_s = 0;
    FOR_EACH (rank, profile->ranks) {
        double weight = replay_sample_weight(&waits->replay.sample, rank->rank);
        const struct poll_waits *own = &waits->between_polls[rank - profile->ranks.items];
        sum.all_s += weight * own->all_s;
        sum.asleep_s += weight * own->asleep_s;
        useful_s += weight * fmax(rank->useful_s, 0);
    }
    if (!(useful_s > 0))
        return (struct poll_waits){0};
    return (struct poll_waits){.all_s = sum.all_s / useful_s, .asleep_s = sum.asleep_s / useful_s};
}

bool between_polls_settle(struct profile *profile, struct waits *waits)
{
    if (!waits->between_polls)
        return false;
    double most_s = 0;
    for (size_t r = 0; r < profile->ranks.count; r++)
        most_s = fmax(most_s, waits->between_polls[r].all_s);
    if (!profile->slowest || most_s <= NOTABLE_SHARE * profile->facts.runtime_s)
        return false;
    struct poll_waits shares = usual_shares(profile, waits);
    FOR_EACH (rank, profile->ranks) {
        struct poll_waits own = waits->between_polls[rank - profile->ranks.items];
        if (!replay_sample_weight(&waits->replay.sample, rank->rank))
            own = (struct poll_waits){.all_s = shares.all_s * rank->useful_s,
                                      .asleep_s = shares.asleep_s * rank->useful_s};
        if (!isnan(rank->useful_s))
            rank_profile_wait_between_polls(rank, own.all_s, own.asleep_s);
    }
    profile_sum_ranks(profile);
    waits_split_efficiency(waits, profile);
    return true;
}
