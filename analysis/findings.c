#include "analysis/findings.h"

#include "common/rank_list.h"

#include <math.h>

#define SMALLEST_SHARE 0.05 /* of the runtime */
#define SMALLEST_SAVING_S 0.02
#define SLOW_IMPORTS_S 1.0
/* If no rank causes this share of the waiting for a function, the imbalance is a moving one. */
#define ONE_RANKS_SHARE 0.6
enum { CAUSES_LOOKED_AT = 6, MANY_MESSAGES = 10000, MOST_CPUS = 4096 };

static void propose(struct findings *findings, const struct profile *profile,
                    struct finding finding, double weighed_s)
{
    if (!(weighed_s >= SMALLEST_SAVING_S && weighed_s >= SMALLEST_SHARE * profile->facts.runtime_s))
        return;
    size_t place = findings->count < MOST_FINDINGS ? findings->count++ : MOST_FINDINGS;
    for (; place > 0 && findings->list[place - 1].saving_s < finding.saving_s; place--)
        if (place < MOST_FINDINGS)
            findings->list[place] = findings->list[place - 1];
    if (place < MOST_FINDINGS)
        findings->list[place] = finding;
}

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
    propose(findings, profile, finding, balancing_s);
    return true;
}

static void consider_sites(struct findings *findings, const struct profile *profile,
                           const struct waits *waits)
{
    struct finding pickling = {FINDING_PICKLING, .rank = TRACE_UNKNOWN},
                   tiny = {FINDING_TINY_MESSAGES, .rank = TRACE_UNKNOWN};
    FOR_EACH (site, waits->sites) {
        pickling.saving_s += site->pickling_s;
        pickling.count += site->pickled_bytes;
        pickling.site = site->pickled_bytes > (pickling.site ? pickling.site->pickled_bytes : 0)
                            ? site
                            : pickling.site;
        if (site->tiny_messages >= MANY_MESSAGES && site->tiny_s > tiny.saving_s)
            tiny = (struct finding){tiny.kind, site->tiny_s,  NULL,
                                    site,      TRACE_UNKNOWN, .count = site->tiny_messages};
    }
    if (profile->facts.python[0])
        propose(findings, profile, pickling, pickling.saving_s);
    propose(findings, profile, tiny, tiny.saving_s);
}

static void consider_imports(struct findings *findings, const struct profile *profile)
{
    struct finding finding = {FINDING_SLOW_IMPORTS};
    FOR_EACH (rank, profile->ranks) {
        finding.rank = rank->import_s > finding.saving_s ? rank->rank : finding.rank;
        finding.saving_s = fmax(finding.saving_s, rank->import_s);
    }
    for (size_t i = 0; i < profile->ranked.count; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        if (strcmp(function->name, "<module>") == 0 && function->max_s <= finding.saving_s &&
            (!finding.function || function->max_s > finding.function->max_s) &&
            strcmp(function->module, "__main__") != 0)
            finding.function = function;
    }
    if (finding.saving_s >= SLOW_IMPORTS_S)
        propose(findings, profile, finding, finding.saving_s / 2);
}

/* Judged on the first rank's node. */
static void consider_threads(struct findings *findings, const struct profile *profile)
{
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
            return;
        finding.count += rank->blas_threads > 1 ? rank->blas_threads : 1;
        for (long cpu = 0; cpu <= highest; cpu++)
            used[cpu] = used[cpu] || rank_list_contains(rank->cpus, cpu);
    }
    for (int cpu = 0; cpu < MOST_CPUS; cpu++)
        finding.cores += used[cpu];
    if (!first || finding.count <= finding.cores)
        return;
    finding.rank = first->rank;
    for (size_t i = 0; i < profile->ranked.count; i++)
        if (profile->ranked.items[i]->kind == FUNCTION_KERNEL)
            finding.saving_s += profile->ranked.items[i]->mean_s *
                                (1 - (double)finding.cores / (double)finding.count);
    propose(findings, profile, finding, finding.saving_s);
}

bool findings_make(struct findings *findings, const struct profile *profile,
                   const struct waits *waits, const struct roles *roles)
{
    if (!flops_have_real_times(profile))
        return true;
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
            !consider_cause(findings, profile, waits, roles, cause))
            return false;
    }
    consider_sites(findings, profile, waits);
    consider_imports(findings, profile);
    consider_threads(findings, profile);
    return true;
}
