/* This file words the findings about GPUs. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_gpu_starved(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "The GPU of rank %" PRId64 " is idle for %s while Python runs %s.",
             finding->rank, wording_seconds(finding->saving_s).text,
             wording_function(finding->function, 40).text);
    TEXT_SET(text->advice,
             "Moving that work to other processes, or to the GPU, would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_gpu_sync(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence,
             "Rank %" PRId64 " waits for its GPU %s times in %s, so the two take turns and the GPU "
             "is idle for %s.",
             finding->rank, wording_count(finding->gpu.row->slowest.calls).text,
             wording_site(finding->gpu.row->function, finding->gpu.row->site).text,
             wording_seconds(finding->gpu.idle_s).text);
    TEXT_SET(text->advice, "Reading results back less often would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_tiny_kernels(struct finding_text *text, const struct finding *finding)
{
    const struct gpu_sums *sums = &finding->gpu.row->slowest;
    TEXT_SET(text->evidence,
             "Rank %" PRId64 " launches %s tiny kernels, of %s on average, in %s, and its GPU is "
             "idle between them.",
             finding->rank, wording_count(sums->calls).text,
             wording_seconds(sums->awaited_s / (double)sums->calls).text,
             wording_function(finding->function, 40).text);
    TEXT_SET(text->advice, "Fusing them, or a CUDA graph, would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_pageable_copies(struct finding_text *text, const struct finding *finding)
{
    const struct gpu_sums *sums = &finding->gpu.row->slowest;
    TEXT_SET(
        text->evidence, "Rank %" PRId64 " copies %s from or to pageable memory, at %s/s, in %s.",
        finding->rank, wording_bytes((double)sums->bytes).text,
        wording_bytes((double)sums->bytes / sums->time_s).text, wording_seconds(sums->time_s).text);
    TEXT_SET(text->advice, "Pinned memory (pin_memory) would save about %s.",
             wording_seconds(finding->saving_s).text);
}
