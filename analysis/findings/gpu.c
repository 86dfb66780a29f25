/* Why a GPU is idle, and copies that are slower than they need be. */
#include "analysis/findings/findings.h"

#include <math.h>

enum { MANY_KERNELS = 1000, MANY_WAITS = 100, FEWEST_KERNELS = 3 };
#define TINY_KERNEL_S 20e-6
#define LAUNCHING_S 50e-6 /* what Python and a framework spend on one launch, at most */
#define IDLE_SHARE 0.15   /* of the runtime; a sound program leaves its GPU idle at times */
#define EXPLAINING_SHARE 0.7
#define PINNED_BYTES_PER_S 25e9 /* PCIe 4 */

static struct user_line line_of(const struct evidence *evidence, const struct gpu_row *row)
{
    return (struct user_line){user_lines_has(evidence->lines, row->site) ? row->site : NULL,
                              row->caller, row->slowest_rank};
}

static double on_host(const struct line_samples *samples, const struct line_sample *sample,
                      const void *function)
{
    bool is_devices = sample->native && (sample->native->traits & TRAIT_ON_DEVICE);
    return is_devices ? 0 : user_lines_in_function(samples, sample, function);
}

/* If the function also launches very many tiny kernels, its time goes into launching them. */
static struct finding judge_idle_time(const struct evidence *evidence, const struct gpu_row *idle)
{
    const struct gpu_sums *sums = &idle->slowest;
    struct finding finding = {FINDING_GPU_STARVED, sums->recurring_s, idle->function,
                              .rank = idle->slowest_rank, .gpu = idle};
    finding.cause_line =
        user_lines_first(evidence->lines, idle->slowest_rank, -1, on_host, idle->function);
    if (sums->calls < MANY_KERNELS || sums->awaited_s > TINY_KERNEL_S * (double)sums->calls ||
        sums->recurring_s > LAUNCHING_S * (double)sums->calls)
        return finding;
    finding.kind = FINDING_TINY_KERNELS;
    FOR_EACH (kernel, evidence->gpu->lists[GPU_KERNELS]) {
        if (kernel->caller == idle->function && kernel->all.calls > finding.count) {
            finding.count = kernel->all.calls;
            finding.cause_line = line_of(evidence, kernel);
        }
    }
    return finding;
}

/* Without the waits, what the host does while the GPU is idle would run beside the kernels. */
static struct finding judge_waits(const struct evidence *evidence, double idle_s)
{
    FOR_EACH (wait, evidence->gpu->lists[GPU_WAITS])
        if (wait->slowest.calls >= MANY_WAITS)
            return (struct finding){FINDING_GPU_SYNC,
                                    fmin(idle_s, wait->slowest.awaited_s),
                                    wait->caller,
                                    .rank = wait->slowest_rank,
                                    line_of(evidence, wait),
                                    .excess_s = idle_s,
                                    .gpu = wait};
    return (struct finding){0};
}

static bool is_found(const struct findings *findings, const struct evidence *evidence,
                     const struct gpu_row *idle)
{
    for (const struct finding *other = findings->list; other < findings->list + findings->count;
         other++)
        if (findings_would_show(evidence->profile, other->weighed_s) &&
            (other->kind == FINDING_DATA_LOADER || other->function == idle->function) &&
            other->saving_s > EXPLAINING_SHARE * idle->slowest.recurring_s)
            return true;
    return false;
}

static void find_idle_gpu(struct findings *findings, const struct evidence *evidence)
{
    const struct gpu *gpu = evidence->gpu;
    const struct gpu_row *longest = NULL;
    double idle_s = 0;
    int64_t kernels = 0;
    FOR_EACH (kernel, gpu->lists[GPU_KERNELS])
        kernels += kernel->slowest.calls;
    FOR_EACH (row, gpu->lists[GPU_IDLE]) {
        longest =
            longest && longest->slowest.recurring_s >= row->slowest.recurring_s ? longest : row;
        idle_s += row->slowest.recurring_s;
    }
    if (!longest || kernels < FEWEST_KERNELS ||
        idle_s < IDLE_SHARE * evidence->profile->facts.runtime_s ||
        is_found(findings, evidence, longest))
        return;
    struct finding idle = judge_idle_time(evidence, longest), waits = judge_waits(evidence, idle_s);
    findings_propose(findings, waits, waits.saving_s);
    if (waits.saving_s < EXPLAINING_SHARE * idle.saving_s)
        findings_propose(findings, idle, idle.saving_s);
}

bool find_gpu_faults(struct findings *findings, const struct evidence *evidence)
{
    find_idle_gpu(findings, evidence);
    FOR_EACH (copy, evidence->gpu->lists[GPU_COPIES]) {
        if (!text_ends_with(copy->function->name, PAGEABLE_SUFFIX))
            continue;
        double saving_s = copy->slowest.time_s - (double)copy->slowest.bytes / PINNED_BYTES_PER_S;
        findings_propose(findings,
                         (struct finding){FINDING_PAGEABLE_COPIES, saving_s, copy->caller,
                                          .rank = copy->slowest_rank, line_of(evidence, copy),
                                          .gpu = copy},
                         saving_s);
        break;
    }
    return true;
}
