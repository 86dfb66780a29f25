/* Ranks that sleep between polls, and so notice a message long after it has come. */
#include "analysis/findings/candidates.h"

#include <math.h>

/* Whether a rank makes most of a site's calls while it imports a module. */
static bool is_within_imports(const struct profile *profile, const struct call_site *site,
                              int64_t rank)
{
    struct rows nodes = {0};
    int64_t lead = 0; /* of the calls within imports over the others */
    profile_read(profile, TABLE_NODES, rank, &nodes);
    int64_t *const *column = nodes.numbers;
    for (size_t i = 0; i < nodes.count; i++) {
        if (column[NODES_function][i] != site->function->id ||
            column[NODES_site][i] != (site->site ? site->site->id : -1))
            continue;
        int64_t node = (int64_t)i;
        while (node >= 0 && !profile->functions[column[NODES_function][node]].is_import)
            node = column[NODES_parent][node];
        lead += node >= 0 ? column[NODES_calls][i] : -column[NODES_calls][i];
    }
    rows_free(&nodes);
    return lead > 0;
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
        if (site->between_polls_s > (longest ? longest->between_polls_s : 0))
            longest = site;
    }
    if (!longest || isnan(waits->ideal_s))
        return true;
    double mpi_s = 0;
    FOR_EACH (rank, profile->ranks)
        mpi_s += fmax(rank->comm_s, 0);
    double transfer_s = fmax(mpi_s - waiting_s, 0) / (double)profile->ranks_present;
    struct finding finding = {
        .kind = FINDING_SLOW_POLLING,
        .rank = TRACE_UNKNOWN,
        .wait_s = longest->between_polls_s,
        /* Whoever wakes last keeps the other waiting in turn. */
        .claim = {.lateness_at_call = true},
        .saving_s =
            fmin(profile->facts.runtime_s - waits->prompt_s - transfer_s, longest->between_polls_s),
    };
    if (!evidence_may_matter(evidence, finding.saving_s))
        return true;
    int64_t rank = longest->function->slowest_rank;
    finding_set_call(&finding, evidence, longest->function, longest->site, rank);
    finding.claim.imports = is_within_imports(profile, longest, rank);
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}
