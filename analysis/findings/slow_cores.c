/*
 * A core that is throttled, or whose sibling thread is busy, takes longer for the same work.
 * An imbalance that this explains is not the code's.
 */
#include "analysis/findings/findings.h"

#include <math.h>

enum { FEWEST_SAMPLES = 10 };
/* Code that fills the core's pipelines has been seen to slow by the square of the probe's factor.
 */
#define SENSITIVITY 2

/* Of a rank's core, while it ran one function. */
struct speed {
    double time_s;          /* for which it is known; 0 if the samples are too few */
    double mean, deviation; /* in probes a nanosecond */
};

static bool was_probed(const struct line_samples *samples, const struct line_sample *sample,
                       const struct function_profile *function)
{
    return sample->on_main_thread && sample->probe_ns > 0 &&
           user_lines_in_function(samples, sample, function) > 0;
}

static struct speed speed_of(struct user_lines *lines, int64_t rank,
                             const struct function_profile *function)
{
    const struct line_samples *samples = user_lines_samples(lines, rank);
    struct speed speed = {0};
    int64_t count = 0;
    FOR_EACH (sample, samples->list) {
        if (!was_probed(samples, sample, function))
            continue;
        count += sample->samples;
        speed.time_s += sample->time_s;
        speed.mean += sample->time_s / (double)sample->probe_ns;
    }
    if (count < FEWEST_SAMPLES || !(speed.time_s > 0))
        return (struct speed){0};
    speed.mean /= speed.time_s;
    FOR_EACH (sample, samples->list)
        if (was_probed(samples, sample, function))
            speed.deviation +=
                fabs(1 / (double)sample->probe_ns - speed.mean) * sample->time_s / speed.time_s;
    return speed;
}

static double unsteady_s(struct speed speed)
{
    return SENSITIVITY * speed.time_s * speed.deviation / speed.mean;
}

bool find_slow_cores(struct findings *findings, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    double ranks = (double)profile->facts.ranks;
    for (struct finding *finding = findings->list; finding < findings->list + findings->count;
         finding++) {
        if (!finding->cause_line.site || finding->kind == FINDING_SERIAL_WORK ||
            !findings_would_show(profile, finding->weighed_s))
            continue;
        int64_t rank = finding->cause_line.rank;
        struct speed slow = speed_of(evidence->lines, rank, finding->function),
                     other = speed_of(evidence->lines, finding->most_waiting, finding->function);
        if (!slow.time_s || !other.time_s)
            continue;
        bool moves = finding->kind == FINDING_MOVING_IMBALANCE;
        /* The slowest of N cores is about sqrt(2 ln N) deviations slower than their mean. */
        double explained_s =
            fmax(slow.time_s * (1 - pow(slow.mean / other.mean, SENSITIVITY)), 0) * (ranks - 1) /
                ranks +
            (moves ? fmax(unsteady_s(slow), unsteady_s(other)) * sqrt(2 * log(ranks)) : 0);
        if (explained_s < finding->balancing_s / 4 ||
            findings_would_show(profile,
                                finding->weighed_s * (1 - explained_s / finding->balancing_s)))
            continue;
        finding->weighed_s = 0;
        if (finding->balancing_s > findings->slow_core.lost_s)
            findings->slow_core = (struct slow_core){finding->balancing_s, finding->rank,
                                                     moves ? NAN : slow.mean / other.mean};
    }
    return true;
}
