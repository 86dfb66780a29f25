/*
 * This module sums up source lines over the chosen ranks: the lines that were timed or sampled, and
 * those that make intercepted calls.
 */
#pragma once

#include "analysis/totals/profile.h"

struct line_on_rank {
    int64_t hits; /* for an estimated line, its samples */
    int64_t time_ns;
};

struct line_profile {
    const struct function_profile *function; /* the function it is in, or the call that it made */
    const char *file;
    const char *text;   /* NULL if it was not read */
    const char *caller; /* of a site, the native function that made the call; or NULL */
    const struct function_profile *leaf; /* of a hot spot, the native function; or NULL */
    bool estimated;
    int64_t line;
    int64_t hits;
    int64_t ranks_seen;
    int64_t slowest_rank;
    double min_s;
    double mean_s;
    double max_s;
    double function_mean_s; /* of all the function's lines */
    int64_t rank;           /* the rank whose time is being added up in `rank_s` */
    double rank_s;
    struct line_on_rank *by_rank; /* by position in the profile's ranks, if they were asked for */
};

typedef ARRAY(struct line_profile) line_list;

struct lines {
    line_list timed;       /* by function, the longest first, and then in order */
    line_list sites;       /* the longest first */
    line_list hot_spots;   /* sampled Python lines, by what ran innermost; the longest first */
    line_list collections; /* lines that set off the garbage collector; the longest first */
};

bool lines_compute(struct lines *lines, const struct profile *profile, bool with_each_rank);
void lines_free(struct lines *lines);
