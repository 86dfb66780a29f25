/* Losses that come from how the job is placed on the machine, and not from its code. */
#include "analysis/findings/findings.h"

#include "common/rank_list.h"

enum { MOST_CPUS = 4096 };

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
        finding.count += rank->blas_threads > 1 ? rank->blas_threads : 1;
        for (long cpu = 0; cpu <= highest; cpu++)
            used[cpu] = used[cpu] || rank_list_contains(rank->cpus, cpu);
    }
    for (int cpu = 0; cpu < MOST_CPUS; cpu++)
        finding.cores += used[cpu];
    if (!first || finding.count <= finding.cores)
        return true;
    finding.rank = first->rank;
    for (size_t i = 0; i < profile->ranked.count; i++)
        if (profile->ranked.items[i]->kind == FUNCTION_KERNEL)
            finding.saving_s += profile->ranked.items[i]->mean_s *
                                (1 - (double)finding.cores / (double)finding.count);
    findings_propose(findings, finding, finding.saving_s);
    return true;
}
