#include "analysis/waits/losses.h"

#include <math.h>

static enum loss_kind kind_of_rest(const struct function_profile *call, const struct waits *waits)
{
    const struct replay *replay = &waits->replay;
    if (text_starts_with(call->name, "MPI_File_"))
        return LOSS_FILES;
    bool tells_waits = waits->analysed && !replay->has_gaps && !replay->counts.unmatched_messages &&
                       !replay->counts.unmatched_collectives;
    if (tells_waits)
        return LOSS_TRANSFER;
    return LOSS_COMMUNICATION;
}

/* Gives each kind its seconds in place of a share, over all threads, and returns their sum. */
static double sum_calls(struct losses *losses, const struct profile *profile,
                        const struct waits *waits)
{
    double most_s[LOSS_KIND_COUNT] = {0};
    double calls_s = 0;
    FOR_EACH (function, profile->ranked) {
        const struct function_profile *call = *function;
        if (!function_communicates(call) || (call->traits & (TRAIT_STARTS_JOB | TRAIT_ENDS_JOB)))
            continue;
        double time_s = call->mean_s * (double)profile->ranks_present;
        double waiting_s = waits_in_call_s(waits, call);
        /* Waiting between polls is part of a rank's communication, but of no call's own time. */
        if (call->traits & TRAIT_POLLS)
            time_s = fmax(time_s, waiting_s);
        double parts_s[LOSS_KIND_COUNT] = {[LOSS_WAITING] = fmin(waiting_s, time_s)};
        parts_s[kind_of_rest(call, waits)] = time_s - parts_s[LOSS_WAITING];
        calls_s += time_s;
        for (int kind = 0; kind < LOSS_KIND_COUNT; kind++) {
            losses->by_kind[kind].share += parts_s[kind];
            if (parts_s[kind] > most_s[kind]) {
                most_s[kind] = parts_s[kind];
                losses->by_kind[kind].call = call;
            }
        }
    }
    return calls_s;
}

/* The ranks' divisions say how much is lost, and the calls only share out the communication. */
struct losses losses_find(const struct profile *profile, const struct waits *waits)
{
    double rated = 0;
    double comm_s = 0;
    double after_end_s = 0;
    FOR_EACH (rank, profile->ranks) {
        if (isnan(rank->useful_s))
            continue;
        rated++;
        comm_s += rank->comm_s;
        after_end_s += fmax(profile->facts.runtime_s - rank->wall_s, 0);
    }
    struct losses losses = {0};
    double all_s = rated * profile->facts.runtime_s;
    if (!(all_s > 0) || trace_facts_are_merged(&profile->facts))
        return losses;
    double calls_s = sum_calls(&losses, profile, waits);
    for (int kind = 0; kind < LOSS_KIND_COUNT && calls_s > 0; kind++)
        losses.by_kind[kind].share *= comm_s / calls_s / all_s;
    losses.by_kind[LOSS_SHORTER_RANKS].share = after_end_s / all_s;
    return losses;
}
