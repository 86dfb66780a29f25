/*
 * This module finds ranks that sleep between polls, and so notice a message long after it has come.
 */
#include "analysis/findings/candidates.h"

#include <math.h>

/* These are one rank's polls at one site. */
struct polls {
    int64_t count;
    int64_t in_imports;
};

static struct polls count_polls(const struct profile *profile, const struct call_site *site,
                                int64_t rank)
{
    struct rows nodes = {0};
    struct polls polls = {0};
    profile_read(profile, TABLE_NODES, rank, &nodes);
    int64_t *const *column = nodes.numbers;
    for (size_t i = 0; i < nodes.count; i++) {
        int64_t site_id = -1;
        if (site->site)
            site_id = site->site->id;
        if (column[NODES_function][i] != site->function->id || column[NODES_site][i] != site_id)
            continue;
        int64_t node = (int64_t)i;
        while (node >= 0 && !profile->functions[column[NODES_function][node]].is_import)
            node = column[NODES_parent][node];
        polls.count += column[NODES_calls][i];
        if (node >= 0)
            polls.in_imports += column[NODES_calls][i];
    }
    rows_free(&nodes);
    return polls;
}

/* A message or collective is noticed at most one sleep late. Up to half of the polls may succeed.
 */
static double most_lateness_s(const struct evidence *evidence, const struct call_site *site,
                              int64_t rank, struct polls polls)
{
    const struct replay *replay = &evidence->waits->replay;
    if (replay_sample_is_part(&replay->sample) || !site->wait_s[WAIT_POLLING] || !polls.count)
        return INFINITY;
    double sleep_s = 2 * site->wait_s[WAIT_POLLING][rank] / (double)polls.count;
    return sleep_s * (double)(replay->counts.messages + replay->counts.collectives);
}

/* The first replay has found the runtime in which nobody sleeps and messages take no time. */
bool propose_slow_polling(struct proposals *proposals, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    const struct waits *waits = evidence->waits;
    const struct call_site *longest = NULL;
    double waiting_s = 0;
    FOR_EACH (site, waits->sites) {
        waiting_s += site->all_s;
        double longest_s = 0;
        if (longest)
            longest_s = longest->between_polls_s;
        if (site->between_polls_s > longest_s)
            longest = site;
    }
    /* The ideal runtime is known only if all ranks are chosen, so a rank is its own position. */
    if (!longest || isnan(waits->ideal_s))
        return true;
    double mpi_s = 0;
    FOR_EACH (rank, profile->ranks)
        mpi_s += fmax(rank->comm_s, 0);
    double transfer_s = fmax(mpi_s - waiting_s, 0) / (double)profile->ranks_present;
    double replayed_s = profile->facts.runtime_s - waits->prompt_s - transfer_s;
    struct finding finding = {
        .kind = FINDING_SLOW_POLLING,
        .rank = TRACE_UNKNOWN,
        .wait_s = longest->between_polls_s,
        /* Whoever wakes last keeps the other waiting in turn. */
        .claim = {.lateness_at_call = true},
        .saving_s = fmin(replayed_s, longest->between_polls_s),
    };
    if (!evidence_may_matter(evidence, finding.saving_s))
        return true;
    int64_t rank = call_site_most_waiting_rank(longest, profile);
    struct polls polls = count_polls(profile, longest, rank);
    finding.saving_s = fmin(finding.saving_s, most_lateness_s(evidence, longest, rank, polls));
    finding.is_replayed = finding.saving_s == replayed_s;
    finding_set_call(&finding, evidence, longest->function, longest->site, rank);
    finding.claim.imports = polls.in_imports > polls.count / 2;
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}
