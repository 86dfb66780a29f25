/*
 * This module sums the time on the trace's named tracks over the chosen ranks, by name and then by
 * line.
 */
#pragma once

#include "analysis/totals/profile.h"

enum { CALLERS_KEPT = 32 };

/* These are the innermost functions of a call path, innermost first. */
struct callers {
    size_t count;
    const struct function_profile *functions[CALLERS_KEPT];
};

/* Adds the path of a node, which may be -1, as far as there is room. */
void callers_add(struct callers *callers, const struct profile *profile, const struct rows *nodes,
                 int64_t node);

/* A part is one function, called from one line. */
struct sum_part {
    const struct function_profile *site; /* may be NULL */
                                         /*
                                          * This is the path of the row with the largest value. On a track, its origin's path continues
                                          * it.
                                          */
    struct callers path;
    int64_t value;
    int64_t largest_row_value;
};

struct named_sum {
    char *name;
    int64_t total;
    int64_t *by_rank;             /* by position in the profile's ranks */
    ARRAY(struct sum_part) parts; /* the largest first */
};

/* The sums are in the order of their names. */
typedef ARRAY(struct named_sum) named_sums;

/* Free `sums` either way. A track's values are nanoseconds. */
bool named_sums_of_tracks(named_sums *sums, const struct profile *profile);
void named_sums_free(named_sums *sums);
