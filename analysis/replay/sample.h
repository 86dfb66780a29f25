/* This module chooses the part of a trace that is replayed where all of it would take too long. */
#pragma once

#include "analysis/replay/stretches.h"
#include "analysis/totals/profile.h"

struct replay_sample {
    int64_t most_events; /* the limit that the sample was chosen for */
    /*
     * Each rank's weight says how many ranks it stands for, and is 0 if it is left out. This is
     * NULL if no rank is left out.
     */
    float *weights;
    int64_t ranks;          /* how many ranks are replayed */
    stretch_list stretches; /* empty if the ranks' whole timelines are replayed */
    double share;           /* a share of those ranks' events that is in the stretches, roughly */
    bool is_thinned;        /* the stretches are those that the timeline has kept */
    double overrated_s;     /* of a thinned one: the waiting that the exact totals have ruled out */
    int64_t until_ns;       /* nothing later is read; 0 if all is */
    double time_scale;      /* from what is read to the whole run */
    double count_scale;     /* from what is read to the whole run */
};

/*
 * Chooses all of the trace if it has no holes, and is quick to replay or `most_events` is 0. Free
 * `sample` either way.
 */
bool replay_sample_choose(struct replay_sample *sample, const struct profile *profile,
                          int64_t most_events);
void replay_sample_free(struct replay_sample *sample);

static inline bool replay_sample_is_part(const struct replay_sample *sample)
{
    return sample->weights || sample->stretches.count;
}

static inline double replay_sample_weight(const struct replay_sample *sample, int64_t rank)
{
    if (!sample->weights)
        return 1;
    return sample->weights[rank];
}

static inline double replay_sample_time_scale(const struct replay_sample *sample)
{
    return sample->until_ns ? sample->time_scale : 1;
}
