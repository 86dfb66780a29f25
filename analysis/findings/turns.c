/* This module finds ranks that take turns, where they could work at the same time. */
#include "analysis/findings/candidates.h"
#include "analysis/findings/excess.h"
#include "analysis/what_if/predictions.h"

static const struct cause *most_blamed_work(const struct waits *waits)
{
    FOR_EACH (cause, waits->causes)
        if (cause->wait_s > 0 && !(cause->function && function_communicates(cause->function)))
            return cause;
    return NULL;
}

/* Ranks that take turns wait first for a message, even if they wait longer at a later barrier. */
static const struct call_site *site_of_turns(const struct waits *waits)
{
    FOR_EACH (site, waits->sites)
        if (site->total_s[WAIT_LATE_SENDER] > waits->sites.items[0].all_s / 2)
            return site;
    return &waits->sites.items[0];
}

bool propose_turns(struct proposals *proposals, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    const struct waits *waits = evidence->waits;
    const struct cause *cause = most_blamed_work(waits);
    if (!waits->analysed || !cause || !waits->sites.count ||
        (cause->function && cause->function->is_import))
        return true;
    double saving_s = predictions_saving_s(&waits->replay, profile, SCENARIO_AT_ONCE);
    if (!evidence_may_matter(evidence, saving_s))
        return true;
    /* Ranks that wait for one slow rank have hardly worked either, but they take no turns. */
    FOR_EACH (excess, evidence->excesses->list)
        if (excess->shape != EXCESS_MOVING && excess_matters(excess, evidence) &&
            excess->removal_s > saving_s / 2)
            return true;
    struct finding finding = {
        .kind = FINDING_SERIALISED_RANKS,
        .rank = TRACE_UNKNOWN,
        .function = cause->function,
        .wait_s = waits->total_s,
        .cure = {.kind = CURE_AT_ONCE},
        .claim = {.depth = DEPTH_PATTERN, .all_lateness = true, .is_alternative = true},
        .saving_s = saving_s,
        .is_replayed = true,
    };
    const struct call_site *site = site_of_turns(waits);
    finding_set_call(&finding, evidence, site->function, site->site,
                     call_site_most_waiting_rank(site, profile));
    if (cause->function)
        finding.cause_line = user_lines_first(evidence->lines, cause->rank, -1,
                                              user_lines_in_function, cause->function);
    /* Chance alone makes some waits look like turns. */
    proposals_add(proposals, &finding, saving_s / 2);
    return true;
}
