/*
 * This module finds what grew and what shrank between two sides, among runs with one number of
 * ranks.
 */
#pragma once

#include "analysis/comparison/runs.h"

enum direction {
    DIRECTION_UNKNOWN,
    DIRECTION_SAME,  /* too small a change to matter */
    DIRECTION_NOISE, /* large enough, but the runs vary as much */
    DIRECTION_GREW,
    DIRECTION_SHRANK
};

struct change {
    struct shift shift;
    enum direction direction;
};

struct function_change {
    const struct function_profile *function;
    struct change max;
    struct change mean;
};

struct changes {
    int64_t ranks;
    size_t runs_before;
    size_t runs_after;
    struct change figures[COMPARED_FIGURES];
    ARRAY(struct function_change) functions; /* those of any weight, the most changed first */
    /*
     * Each interval needs this confidence for all to hold together at 95%. Few runs cannot give it.
     */
    double each_confidence;
    bool has_enough_runs;
    bool any; /* whether there is any real change */
};

/* Returns false when out of memory. Free `functions.items` either way. */
bool changes_find(struct changes *changes, const struct runs *runs, int64_t ranks);

static inline bool change_is_real(const struct change *change)
{
    return change->direction == DIRECTION_GREW || change->direction == DIRECTION_SHRANK;
}

static inline double change_size(const struct change *change)
{
    return change->shift.after - change->shift.before;
}

/* Returns whether the runtime grew by more than this share, and not by noise. */
bool changes_exceed(const struct changes *changes, double share);
