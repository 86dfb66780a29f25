#include "analysis/findings/slow_cores.h"

#include "analysis/findings/undisturbed.h"

#include <math.h>

enum { FEWEST_SAMPLES = 10 };
/* Code that fills the core's pipelines has been seen to slow by the square of the probe's factor.
 */
#define SENSITIVITY 2
#define NOTABLE_SHARE 0.25 /* a share of an imbalance */

/* This is the speed of a rank's core while it ran one function. */
struct speed {
    double time_s;    /* for which it is known; 0 if the samples are too few */
    double mean;      /* in probes a nanosecond */
    double deviation; /* in probes a nanosecond */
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

void slow_cores_judge(struct excess *excess, const struct evidence *evidence)
{
    if (!excess->cause_line.site || excess->shape == EXCESS_ALONE ||
        !excess_is_notable(excess, evidence, 1))
        return;
    struct speed slow = speed_of(evidence->lines, excess->slow_rank, excess->function);
    struct speed other = speed_of(evidence->lines, excess->most_waiting, excess->function);
    if (!slow.time_s || !other.time_s)
        return;
    double ranks = (double)evidence->profile->facts.ranks;
    double slower_s = fmax(slow.time_s * (1 - pow(slow.mean / other.mean, SENSITIVITY)), 0);
    double explained_s = slower_s * (ranks - 1) / ranks;
    excess->core_speed = slow.mean / other.mean;
    if (excess->shape == EXCESS_MOVING) {
        /* The slowest of N cores is about sqrt(2 ln N) deviations slower than their mean. */
        explained_s += fmax(unsteady_s(slow), unsteady_s(other)) * sqrt(2 * log(ranks));
        excess->core_speed = NAN;
    }
    double explained_share = explained_s / excess->balancing_s;
    if (explained_share < NOTABLE_SHARE || excess_is_notable(excess, evidence, 1 - explained_share))
        return;
    /* A steady difference of speeds is measured, but for unsteady ones we have only a bound. */
    if (excess->shape != EXCESS_MOVING || 1 - explained_share < UNDISTURBED_REMAINING_SHARE)
        excess->is_slow_cores = true;
    else if (excess->doubt == DOUBT_NONE)
        excess->doubt = DOUBT_UNSTEADY_CORES;
}
