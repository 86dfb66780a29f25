#include "analysis/findings/excess.h"

bool excess_is_notable(const struct excess *excess, const struct evidence *evidence, double share)
{
    return evidence_matters(evidence, share * excess_at_stake_s(excess),
                            evidence_phase_of(evidence, &excess->cause_line, excess->function));
}

bool excess_matters(const struct excess *excess, const struct evidence *evidence)
{
    return !excess->is_slow_cores && excess->doubt != DOUBT_EXPLAINED &&
           excess_is_notable(excess, evidence, 1);
}

void excess_tell_waiting(const struct excess *excess, struct finding *finding)
{
    if (excess->waited_at) {
        finding->call = excess->waited_at->function;
        finding->line = excess->waited_at->site;
    }
    finding->wait_line = excess->wait_line;
    finding->wait_s = excess->wait_s;
    finding->balancing_s = excess->balancing_s;
    memcpy(finding->waiters, excess->waiters, sizeof finding->waiters);
}
