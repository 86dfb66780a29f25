/* This module finds why a GPU is idle, and finds copies that are slower than they need be. */
#include "analysis/findings/assumptions.h"
#include "analysis/findings/candidates.h"

#include <math.h>

enum { MANY_KERNELS = 1000, MANY_WAITS = 100, FEWEST_KERNELS = 3 };
#define TINY_KERNEL_S 20e-6
#define IDLE_SHARE 0.15 /* a share of the runtime; a sound program leaves its GPU idle at times */
#define EXPLAINING_SHARE 0.7

static struct user_line line_of(const struct evidence *evidence, const struct gpu_row *row)
{
    return (struct user_line){.site = user_lines_has(evidence->lines, row->site) ? row->site : NULL,
                              .function = row->caller,
                              .rank = row->slowest_rank};
}

static double on_host(const struct line_samples *samples, const struct line_sample *sample,
                      const void *function)
{
    bool is_devices = sample->native && (sample->native->traits & TRAIT_ON_DEVICE);
    if (is_devices)
        return 0;
    return user_lines_in_function(samples, sample, function);
}

/* If the function also launches very many tiny kernels, its time goes into launching them. */
static struct finding judge_idle_time(const struct evidence *evidence, const struct gpu_row *idle)
{
    const struct gpu_sums *sums = &idle->slowest;
    struct finding finding = {.kind = FINDING_GPU_STARVED,
                              .rank = idle->slowest_rank,
                              .function = idle->function,
                              .gpu = {.row = idle},
                              .claim = {.depth = DEPTH_IDLE_GPU},
                              .saving_s = sums->recurring_s};
    finding.cause_line =
        user_lines_first(evidence->lines, idle->slowest_rank, -1, on_host, idle->function);
    if (sums->calls < MANY_KERNELS || sums->awaited_s > TINY_KERNEL_S * (double)sums->calls ||
        sums->recurring_s > ASSUMED_LAUNCHING_S * (double)sums->calls)
        return finding;
    finding.kind = FINDING_TINY_KERNELS;
    int64_t most_calls = 0;
    FOR_EACH (kernel, evidence->gpu->lists[GPU_KERNELS]) {
        if (kernel->caller == idle->function && kernel->all.calls > most_calls) {
            most_calls = kernel->all.calls;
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
            return (struct finding){.kind = FINDING_GPU_SYNC,
                                    .rank = wait->slowest_rank,
                                    .function = wait->caller,
                                    .cause_line = line_of(evidence, wait),
                                    .gpu = {.row = wait, .idle_s = idle_s},
                                    .claim = {.depth = DEPTH_IDLE_GPU},
                                    .saving_s = fmin(idle_s, wait->slowest.awaited_s)};
    return (struct finding){0};
}

static void find_idle_gpu(struct proposals *proposals, const struct evidence *evidence)
{
    const struct gpu *gpu = evidence->gpu;
    const struct gpu_row *longest = NULL;
    double idle_s = 0;
    int64_t kernels = 0;
    FOR_EACH (kernel, gpu->lists[GPU_KERNELS])
        kernels += kernel->slowest.calls;
    FOR_EACH (row, gpu->lists[GPU_IDLE]) {
        if (!longest || !(longest->slowest.recurring_s >= row->slowest.recurring_s))
            longest = row;
        idle_s += row->slowest.recurring_s;
    }
    if (!longest || kernels < FEWEST_KERNELS ||
        idle_s < IDLE_SHARE * evidence->profile->facts.runtime_s)
        return;
    struct finding idle = judge_idle_time(evidence, longest);
    struct finding waits = judge_waits(evidence, idle_s);
    idle.gpu.idle_in = longest->function;
    waits.gpu.idle_in = longest->function;
    proposals_add(proposals, &waits, waits.saving_s);
    /* A compiler that tries kernels out before the first step starves no loop. */
    bool is_set_up = evidence_phase_of(evidence, &idle.cause_line, idle.function) == PHASE_START_UP;
    if (!is_set_up && waits.saving_s < EXPLAINING_SHARE * idle.saving_s)
        proposals_add(proposals, &idle, idle.saving_s);
}

bool propose_gpu_faults(struct proposals *proposals, const struct evidence *evidence)
{
    find_idle_gpu(proposals, evidence);
    FOR_EACH (copy, evidence->gpu->lists[GPU_COPIES]) {
        if (!text_ends_with(copy->function->name, PAGEABLE_SUFFIX))
            continue;
        double saving_s =
            copy->slowest.time_s - (double)copy->slowest.bytes / ASSUMED_PINNED_BYTES_PER_S;
        struct finding finding = {.kind = FINDING_PAGEABLE_COPIES,
                                  .rank = copy->slowest_rank,
                                  .function = copy->caller,
                                  .cause_line = line_of(evidence, copy),
                                  .gpu = {.row = copy},
                                  .saving_s = saving_s};
        proposals_add(proposals, &finding, saving_s);
        break;
    }
    return true;
}
