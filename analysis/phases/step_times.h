/*
 * This module finds how long the main loop's steps took as the run went on, and the moments since
 * which they are slower.
 */
#pragma once

#include "analysis/phases/main_loop.h"

/* A window is a run of steps that last a quarter of a second or more together. */
struct step_window {
    struct interval interval;
    double step_s; /* the mean of its steps */
};

typedef ARRAY(struct step_window) step_windows;

/*
 * Finds the windows of one rank. Where its timeline is thinned, they come from the counts of calls
 * over time, or else from the stretches. On failure the trace says why.
 */
bool step_times_find(step_windows *windows, const struct main_loop *loop,
                     const struct rank_timeline *timeline, int64_t rank);
/* Returns the mean step of the windows that end after a moment, or NaN. */
double step_times_mean_since_s(const step_windows *windows, int64_t since_ns);

/* A change says that the steps have been slower from one moment up to the last step. */
struct step_change {
    struct interval before;
    struct interval after;
    double before_s; /* the median step before the change */
    double after_s;  /* the median step after it */
    bool is_steady;  /* the steps hardly vary on either side */
    bool is_clear;   /* the later steps are a tenth slower, which is beyond how much steps vary */
};

/*
 * Compares the steps after a moment with those from `from_ns` up to it. Returns false unless they
 * are slower.
 */
bool step_times_change_at(struct step_change *change, const step_windows *windows, int64_t from_ns,
                          int64_t at_ns);

enum { MOST_STEP_CHANGES = 12 };

/*
 * Finds the clearest change in the whole run, and then in ever shorter parts at its end, so that a
 * long past hides no recent one. Returns the number of changes, or -1 when out of memory.
 */
int step_times_find_changes(const step_windows *windows,
                            struct step_change changes[MOST_STEP_CHANGES]);
