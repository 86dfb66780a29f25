/*
 * This module finds losses that come from how the job is placed on the machine, and not from its
 * code.
 */
#include "analysis/findings/assumptions.h"
#include "analysis/findings/binding.h"
#include "analysis/findings/candidates.h"
#include "analysis/findings/competitors.h"
#include "analysis/findings/undisturbed.h"

#include <math.h>

/*
 * A thread spins while it waits for one that has no core, and that looks like work. So the work of
 * BLAS calls is judged by their FLOPs, and other work by the main threads' mean time on a core.
 */
static double runtime_with_fewer_threads_s(const struct profile *profile,
                                           const struct undisturbed *run,
                                           const struct machine_evidence *fault)
{
    double kernels_s = 0;
    for (size_t i = 0; i < profile->ranked.count; i++)
        if (profile->ranked.items[i]->kind == FUNCTION_KERNEL)
            kernels_s += profile->ranked.items[i]->mean_s;
    double runtime_s = run->runtime_s - run->waiting_s;
    if (!fault->threads_are_blas || run->worst->flops <= 0)
        return runtime_s;
    return runtime_s - kernels_s * run->running_share +
           fmin(kernels_s, (double)run->worst->flops / ASSUMED_FLOPS_PER_S);
}

static double in_native_code(const struct line_samples *samples, const struct line_sample *sample,
                             const void *unused)
{
    (void)samples, (void)unused;
    return sample->native && !user_line_imports(sample->site);
}

static double running_in_other_threads(const struct line_samples *samples,
                                       const struct line_sample *sample, const void *unused)
{
    (void)samples, (void)unused;
    return !sample->on_main_thread && sample_state_is_running(sample->state) &&
           !user_line_imports(sample->site);
}

/* A library's threads have no lines, so the line that starts them stands in. */
static struct user_line find_threaded_line(const struct finding *finding, struct user_lines *lines,
                                           bool threads_are_blas)
{
    struct user_line own =
        user_lines_first(lines, finding->rank, -1, running_in_other_threads, NULL);
    if (!threads_are_blas && own.time_s > finding->saving_s / 2)
        return own;
    return user_lines_first(lines, finding->rank, -1, in_native_code, NULL);
}

static void propose_fewer_threads(struct proposals *proposals, const struct evidence *evidence,
                                  struct finding finding)
{
    const struct profile *profile = evidence->profile;
    const struct undisturbed *run = evidence->undisturbed;
    finding.saving_s =
        profile->facts.runtime_s - runtime_with_fewer_threads_s(profile, run, &finding.machine);
    double at_stake_s = run->worst->all_descheduled_s;
    if (finding.machine.threads_are_blas &&
        !evidence_matters(evidence, finding.saving_s, PHASE_WHOLE_RUN)) {
        /* The BLAS is faster than the model assumes, so what its spinning costs cannot be told. */
        finding.saving_s = NAN;
    } else {
        /* The waiting that the code itself causes would stay. */
        double whole_s = finding.saving_s;
        FOR_EACH (excess, evidence->excesses->list) {
            bool is_spinning = excess_may_be_spinning(excess) &&
                               (excess->kernel_share > 0.5 || excess->removal_s < whole_s);
            if (!is_spinning && !excess->is_slow_cores && excess->doubt != DOUBT_EXPLAINED)
                finding.saving_s -= excess->balancing_s;
        }
        at_stake_s = finding.saving_s;
    }
    finding.cause_line =
        find_threaded_line(&finding, evidence->lines, finding.machine.threads_are_blas);
    finding.claim.spinning = true;
    finding.claim.helper = machine_has_no_pool(&finding.machine);
    /* One helper that the rank waits for, and the core that it takes, are the same fault. */
    FOR_EACH (excess, evidence->excesses->list)
        if (finding.claim.helper && excess_awaits_helper(excess) &&
            excess->slow_rank == finding.rank)
            finding.claim.depth = DEPTH_WAITING;
    proposals_add(proposals, &finding, at_stake_s);
}

static const struct pool *busiest_pool(const struct pools *pools, int64_t rank)
{
    FOR_EACH (pool, pools->list)
        if (pool->rank == rank)
            return pool;
    return NULL;
}

static bool propose_wider_binding(struct proposals *proposals, const struct evidence *evidence)
{
    struct finding finding;
    if (!binding_find(&finding, evidence))
        return false;
    const struct pool *pool = busiest_pool(evidence->pools, finding.rank);
    if (pool && pool->site && pool->busy_s > finding.saving_s)
        finding.cause_line = (struct user_line){.site = pool->site, .rank = finding.rank};
    else
        finding.cause_line = find_threaded_line(&finding, evidence->lines, false);
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}

bool propose_machine_faults(struct proposals *proposals, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    const struct undisturbed *run = evidence->undisturbed;
    struct finding finding = {.cure = {.kind = CURE_GIVE_CORES, .added_s = run->transfer_s},
                              .claim = {.depth = DEPTH_MACHINE},
                              .saving_s = profile->facts.runtime_s - run->runtime_s};
    bool is_narrowly_bound = propose_wider_binding(proposals, evidence);
    if (!run->is_noisy || !competitors_find(&finding, profile, run->worst))
        return true;
    finding.machine.place = &evidence->cores->by_rank[finding.rank];
    if (finding.kind != FINDING_TOO_MANY_THREADS)
        proposals_add(proposals, &finding, finding.saving_s);
    else if (!is_narrowly_bound)
        propose_fewer_threads(proposals, evidence, finding);
    return true;
}
