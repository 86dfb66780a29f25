/*
 * This module works out what the changes mean for each call path: by how much its own time grows in
 * each scenario.
 */
#pragma once

#include "analysis/what_if/target_shares.h"

/* Each growth is a share of the measured time: 0 leaves that time as it is, and -1 removes it. */
struct growth_shares {
    float of[SCENARIOS];
    /*
     * This time is on the trace's own clock. Unless it is INT64_MAX, the path's next row holds from
     * then on.
     */
    int64_t until_ns;
};

/* This says how long one call of a path may take in each scenario. */
struct call_caps {
    double ns[SCENARIOS];
};

/* Zero-initialise the factors. */
struct factors {
    ARRAY(struct growth_shares) rows; /* the first stands for no change, and is never read */
    ARRAY(uint32_t) row_by_path;
    struct map waits_row_by_rank;
    ARRAY(struct call_caps) caps;
    struct map cap_by_path; /* maps a path to its place + 1 in `caps` */
    struct path_pool pool;  /* filled as the first rank is added */
};

/* Adds the paths of one rank, in the order of its `nodes`. On failure the trace says why. */
bool factors_add_rank(struct factors *factors, const struct changes *changes,
                      const struct profile *profile, const struct own_code *own, int64_t rank,
                      const struct rows *nodes);
void factors_free(struct factors *factors);

struct target_time factors_measure_target(const struct change *change,
                                          const struct profile *profile, const struct own_code *own,
                                          int64_t rank);

/* These are the calls of a function on one rank that CHANGE_CAP can shorten. */
struct cappable_calls {
    double calls;
    double time_s;
};

struct cappable_calls factors_measure_calls(int64_t function, const struct profile *profile,
                                            const struct own_code *own, int64_t rank);

/* Returns the path's first row, or NULL if no scenario changes it. */
static inline const struct growth_shares *factors_of(const struct factors *factors, int64_t path)
{
    uint32_t row = 0;
    if ((size_t)path < factors->row_by_path.count)
        row = factors->row_by_path.items[path];
    return row ? &factors->rows.items[row] : NULL;
}

/* Returns the path's row at a moment on the trace's own clock, or NULL. */
static inline const struct growth_shares *factors_at(const struct factors *factors, int64_t path,
                                                     int64_t ns)
{
    const struct growth_shares *row = factors_of(factors, path);
    while (row && row->until_ns < ns)
        row++;
    return row;
}

/* Returns NULL if no scenario caps the path's calls. */
static inline const struct call_caps *factors_caps_of(const struct factors *factors, int64_t path)
{
    uint64_t place = 0;
    if (factors->caps.count)
        place = map_get(&factors->cap_by_path, (uint64_t)path);
    if (!place)
        return NULL;
    return &factors->caps.items[place - 1];
}

/*
 * Returns the share of each of its waits in which a rank does work that it has taken over, or NULL.
 */
static inline const struct growth_shares *factors_of_waits(const struct factors *factors,
                                                           int64_t rank)
{
    uint64_t row = map_get(&factors->waits_row_by_rank, (uint64_t)rank);
    return row ? &factors->rows.items[row] : NULL;
}
