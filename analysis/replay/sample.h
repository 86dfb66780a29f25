/* The part of a trace that is replayed where all of it would take too long. */
#pragma once

#include "analysis/profile.h"

struct replay_sample {
    /* By rank: how many ranks it stands for, or 0 if it is left out. NULL if none is. */
    float *weights;
    int64_t ranks;                  /* that are replayed */
    int64_t until_ns;               /* later calls are left out; 0 if none is */
    double time_scale, count_scale; /* from that part to the whole run */
};

/* Leaves `sample` all zeros if the whole trace is quick to replay. Free `weights` either way. */
bool replay_sample_choose(struct replay_sample *sample, const struct profile *profile,
                          int64_t most_events);

static inline bool replay_sample_is_part(const struct replay_sample *sample)
{
    return sample->weights || sample->until_ns;
}

static inline double replay_sample_weight(const struct replay_sample *sample, int64_t rank)
{
    return sample->weights ? sample->weights[rank] : 1;
}

static inline double replay_sample_time_scale(const struct replay_sample *sample)
{
    return sample->until_ns ? sample->time_scale : 1;
}
