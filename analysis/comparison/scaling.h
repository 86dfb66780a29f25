/*
 * This module sets runs with several numbers of ranks beside the runs with the fewest. Its figures
 * are medians.
 */
#pragma once

#include "analysis/comparison/runs.h"

enum { MOST_OBSTACLES = 3 };

struct scaling_step {
    int64_t ranks;
    size_t runs;
    double figures[FIGURE_COUNT];
    double speedup;
    double efficiency;
    double computation;     /* the useful time that perfect scaling would take, over what it took */
    double runtime_range_s; /* from the quickest run to the slowest */
    double *cells_s;        /* by runs_cell_of; they add up to the runtime */
};

/* An obstacle is a function that takes longer with the most ranks than perfect scaling allows. */
struct obstacle {
    const struct function_profile *function;
    double first_s;
    double last_s;
    double lost_s;
};

struct scaling {
    enum sides sides;
    bool is_weak; /* the work grows with the ranks, so that the ideal time is constant */
    ARRAY(struct scaling_step) steps;
    size_t obstacle_count;
    struct obstacle obstacles[MOST_OBSTACLES]; /* the worst first */
};

/*
 * The caller sets `sides` and `is_weak`. Returns false when out of memory. Free `scaling` either
 * way.
 */
bool scaling_find(struct scaling *scaling, const struct runs *runs);
void scaling_free(struct scaling *scaling);

/* Returns the share of the narrowest runs' time that perfect scaling would take on `ranks`. */
double scaling_ideal_share(const struct scaling *scaling, int64_t ranks);
