#include "analysis/lines/line_times.h"

bool line_times_read(struct line_samples *samples, const struct profile *profile,
                     const struct own_code *own, int64_t rank)
{
    if (!line_samples_read(samples, profile, own, rank, false))
        return false;
    size_t kept = 0;
    FOR_EACH (sample, samples->list)
        if (sample->state != SAMPLE_IN_CALLEE)
            samples->list.items[kept++] = *sample;
    samples->list.count = kept;
    return true;
}
