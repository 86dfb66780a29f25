/* Source lines over the chosen ranks: those that were timed, and those that made MPI calls. */
#ifndef MPYPROF_LINES_H
#define MPYPROF_LINES_H

#include "analysis/profile.h"

struct line_share {
    int64_t hits, time_ns;
};

struct line_profile {
    const struct function_profile *function; /* that it belongs to, or the MPI call that it made */
    const char *file, *text;                 /* `text` is NULL if it was not read */
    int64_t line, hits, ranks_seen, slowest_rank;
    double min_s, mean_s, max_s;
    double function_mean_s;    /* of all the function's lines */
    struct line_share *shares; /* by position in the profile's ranks, if they were asked for */
};

typedef ARRAY(struct line_profile) line_list;

struct lines {
    line_list timed; /* by function, the longest first, and then in order */
    line_list sites; /* the longest first */
};

bool lines_compute(struct lines *lines, const struct profile *profile, bool with_shares);
void lines_free(struct lines *lines);

#endif
