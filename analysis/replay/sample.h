/* The part of a trace that is replayed where all of it would take too long. */
#pragma once

#include "analysis/replay/stretches.h"
#include "analysis/totals/profile.h"

struct replay_sample {
    int64_t most_events; /* that it was chosen for */
    /* By rank: how many ranks it stands for, or 0 if it is left out. NULL if none is. */
    float *weights;
    int64_t ranks;          /* that are replayed */
    stretch_list stretches; /* empty if their whole timelines are */
    double share;           /* of those ranks' events that is in the stretches, roughly */
    bool is_thinned;        /* the stretches are those that the timeline has kept */
    double overrated_s;     /* of a thinned one: the waiting that the exact totals have ruled out */
    int64_t until_ns;       /* nothing later is read; 0 if all is */
    double time_scale, count_scale; /* from what is read to the whole run */
};

/*
 * Chooses all of the trace if it has no holes, and is quick to replay or `most_events` is
 * 0. Free it either way.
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
    return sample->weights ? sample->weights[rank] : 1;
}

static inline double replay_sample_time_scale(const struct replay_sample *sample)
{
    return sample->until_ns ? sample->time_scale : 1;
}
