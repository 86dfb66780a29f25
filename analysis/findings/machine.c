/* Losses that come from how the job is placed on the machine, and not from its code. */
#include "analysis/findings/findings.h"

#include "common/rank_list.h"

#include <math.h>

enum { MOST_CPUS = 4096 };

/*
 * Threads that lack a core make one rank after another late. Such waiting within BLAS calls is part
 * of this fault; any other moving imbalance, or a large one in BLAS calls, may be.
 */
static void explain_imbalances(struct findings *findings, struct finding *threads)
{
    for (struct finding *other = findings->list; other < findings->list + findings->count;
         other++) {
        bool in_kernels = other->kernel_share > 0.5;
        if (!finding_is_imbalance(other) || !other->weighed_s)
            continue;
        if (in_kernels && other->excess_share < 0.5) {
            threads->saving_s += other->balancing_s;
            other->weighed_s = 0;
        } else if (in_kernels || other->kind == FINDING_MOVING_IMBALANCE) {
            threads->symptoms_s = fmax(threads->symptoms_s, other->saving_s);
        }
    }
}

/* Judged on the first rank's node. */
bool find_machine_faults(struct findings *findings, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    const struct rank_profile *first = NULL;
    struct finding finding = {FINDING_TOO_MANY_THREADS};
    static bool used[MOST_CPUS];
    memset(used, 0, sizeof used);
    FOR_EACH (rank, profile->ranks) {
        first = first || rank->blas_threads < 2 ? first : rank;
        if (!first || strcmp(rank->host, first->host) != 0)
            continue;
        long highest = rank_list_highest(rank->cpus);
        if (highest < 0 || highest >= MOST_CPUS)
            return true;
        finding.machine.threads += rank->blas_threads > 1 ? rank->blas_threads : 1;
        for (long cpu = 0; cpu <= highest; cpu++)
            used[cpu] = used[cpu] || rank_list_contains(rank->cpus, cpu);
    }
    for (int cpu = 0; cpu < MOST_CPUS; cpu++)
        finding.machine.cores += used[cpu];
    if (!first || finding.machine.threads <= finding.machine.cores)
        return true;
    finding.rank = first->rank;
    for (size_t i = 0; i < profile->ranked.count; i++)
        if (profile->ranked.items[i]->kind == FUNCTION_KERNEL)
            finding.saving_s +=
                profile->ranked.items[i]->mean_s *
                (1 - (double)finding.machine.cores / (double)finding.machine.threads);
    if (findings_would_show(profile, finding.saving_s))
        explain_imbalances(findings, &finding);
    findings_propose(findings, finding, finding.saving_s);
    return true;
}
