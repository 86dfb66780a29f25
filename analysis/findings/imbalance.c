/* Ranks that wait because another spends longer in some function. */
#include "analysis/findings/findings.h"

#include "common/rank_list.h"

#include <math.h>

/* If no rank causes this share of the waiting for a function, the imbalance is a moving one. */
#define ONE_RANKS_SHARE 0.6
enum { CAUSES_LOOKED_AT = 6 };

/* Finds the call site where the others wait most, and the ranks that wait a notable time. */
static bool name_waiters(struct finding *finding, const struct profile *profile,
                         const struct waits *waits)
{
    size_t ranks = (size_t)profile->facts.ranks;
    bool *members = calloc(ranks, sizeof *members);
    double *waited_s = calloc(ranks, sizeof *waited_s), most_s = 0, longest_s = 0;
    for (const struct call_site *site = waits->sites.items;
         site < waits->sites.items + waits->sites.count && members && waited_s; site++) {
        double others_s = 0;
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
            for (size_t r = 0; site->wait_s[kind] && r < profile->ranks.count; r++) {
                int64_t rank = profile->ranks.items[r].rank;
                double wait_s = rank == finding->rank ? 0 : site->wait_s[kind][r];
                others_s += wait_s;
                longest_s = fmax(longest_s, waited_s[rank] += wait_s);
            }
        }
        finding->site = others_s > most_s ? site : finding->site;
        most_s = fmax(most_s, others_s);
    }
    for (size_t rank = 0; rank < ranks && members && waited_s; rank++)
        members[rank] = waited_s[rank] > longest_s / 10;
    bool well = members && waited_s;
    if (well)
        rank_list_format(finding->waiters, sizeof finding->waiters, members, ranks);
    free(members);
    free(waited_s);
    return well;
}

/*
 * Balancing a function would save its time on the critical path less its mean over the ranks.
 * Removing the excess would save that time less its mean over the other ranks.
 */
static bool consider_cause(struct findings *findings, const struct profile *profile,
                           const struct waits *waits, const struct roles *roles,
                           const struct cause *first)
{
    int role = roles->count && roles->by_rank[first->rank] >= 0 &&
                       roles->roles[roles->by_rank[first->rank]].count > 1
                   ? roles->by_rank[first->rank]
                   : -1;
    double ranks = role < 0 ? (double)profile->facts.ranks : (double)roles->roles[role].count,
           sum_s = 0, critical_s = 0, wait_s = 0;
    FOR_EACH (cause, waits->causes) {
        if (cause->function != first->function ||
            (role >= 0 && roles->by_rank[cause->rank] != role))
            continue;
        sum_s += cause->time_s;
        critical_s += cause->critical_s;
        wait_s += cause->wait_s;
    }
    double balancing_s = fmin(critical_s - sum_s / ranks, wait_s);
    struct finding finding = {FINDING_IMBALANCE,
                              fmin(balancing_s * ranks / (ranks - 1), wait_s),
                              first->function,
                              NULL,
                              first->rank,
                              wait_s,
                              first->time_s - (sum_s - first->time_s) / (ranks - 1),
                              balancing_s};
    if (first->wait_s < ONE_RANKS_SHARE * wait_s &&
        finding.excess_s < ONE_RANKS_SHARE * finding.saving_s) {
        finding.kind = FINDING_MOVING_IMBALANCE;
        finding.rank = TRACE_UNKNOWN;
    } else if (first->time_s > 0.99 * sum_s && role < 0 && first->function) {
        finding.kind = FINDING_SERIAL_WORK;
    }
    if (!name_waiters(&finding, profile, waits))
        return trace_out_of_memory(profile->trace);
    findings_propose(findings, finding, balancing_s);
    return true;
}

bool find_imbalance(struct findings *findings, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    const struct waits *waits = evidence->waits;
    for (size_t i = 0, looked_at = 0;
         i < waits->causes.count && looked_at < CAUSES_LOOKED_AT && profile->facts.ranks > 1; i++) {
        const struct cause *cause = &waits->causes.items[i];
        bool repeats = false;
        for (size_t before = 0; before < i && !repeats; before++)
            repeats = waits->causes.items[before].function == cause->function;
        if (!(cause->wait_s > 0))
            break;
        looked_at += !repeats;
        if (!repeats &&
            !(cause->function &&
              (function_communicates(cause->function) || cause->function->is_import)) &&
            !consider_cause(findings, profile, waits, evidence->roles, cause))
            return false;
    }
    return true;
}
