/* This module finds steps that have been slower since some moment. */
#include "analysis/findings/candidates.h"

#include <math.h>

/* A machine's speed drifts in any run, so without a lost core or a line the growth must be large.
 */
#define LEAST_RATIO_OF_SLOWER_CORE 1.6
#define LEAST_UNEXPLAINED_RATIO 2.5

static bool is_notable(const struct slowdown *slowdown)
{
    double ratio = slowdown->change.after_s / slowdown->change.before_s;
    switch (slowdown->cause) {
    case SLOWDOWN_NONE:
        return false;
    case SLOWDOWN_UNEXPLAINED:
        return ratio >= LEAST_UNEXPLAINED_RATIO;
    case SLOWDOWN_SLOWER_CORE:
        return ratio >= LEAST_RATIO_OF_SLOWER_CORE;
    default:
        return true;
    }
}

bool propose_slowdown(struct proposals *proposals, const struct evidence *evidence)
{
    const struct slowdown *slowdown = evidence->slowdown;
    if (!is_notable(slowdown))
        return true;
    struct finding finding = {.kind = FINDING_SLOWDOWN,
                              .rank = slowdown->is_on_most_ranks ? TRACE_UNKNOWN : slowdown->rank,
                              .slowdown = slowdown,
                              .claim = {.depth = DEPTH_PATTERN, .is_alternative = true},
                              .saving_s = NAN};
    double at_stake_s = slowdown_lost_s(slowdown);
    if (slowdown->cause == SLOWDOWN_CODE) {
        finding.function = slowdown->line.function;
        finding.cause_line = slowdown->line;
        finding.claim.site = slowdown->line.site;
        finding.saving_s = at_stake_s;
        finding.cure = (struct cure){.kind = CURE_SHORTEN,
                                     .site = slowdown->line.site,
                                     .function = finding.function,
                                     .rank = slowdown->rank};
    }
    /* A job that has not ended goes on losing the same share of its time. */
    const struct trace_facts *facts = &evidence->profile->facts;
    if (!facts->complete) {
        const struct step_change *change = &slowdown->change;
        double growth_s = fmax(change->after_s - change->before_s, slowdown->excess_s);
        at_stake_s = facts->runtime_s * fmin(growth_s / change->after_s, 1);
        finding.urgency_s = at_stake_s;
    }
    proposals_add(proposals, &finding, at_stake_s);
    return true;
}
