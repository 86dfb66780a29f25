/*
 * This module finds since when the main loop's steps have been slower, and why. A machine's speed
 * drifts, so the code is blamed only where one line or function has grown by much more than the
 * machine explains.
 */
#pragma once

#include "analysis/lines/user_lines.h"
#include "analysis/phases/step_times.h"

/* A cause that comes later in this list tells the user more. */
enum slowdown_cause {
    SLOWDOWN_NONE,
    SLOWDOWN_UNEXPLAINED,
    SLOWDOWN_SLOWER_CORE,
    SLOWDOWN_LOST_CORE,
    SLOWDOWN_CODE,
};

struct slowdown {
    enum slowdown_cause cause;
    struct step_change change;
    int64_t rank;          /* where the cause lies, unless it is unexplained */
    bool is_on_most_ranks; /* `rank` then only stands for the others */
    /*
     * This is set if the code is the cause. The line is an estimate from samples, and its site may
     * be NULL.
     */
    struct user_line line;
    double excess_s; /* the part of each step that the cause explains */
};

/* On failure the trace says why. */
bool slowdown_find(struct slowdown *slowdown, const step_windows *windows,
                   struct user_lines *lines);

/* Returns whether the line explains less than half of the steps' growth. */
bool slowdown_is_partly_explained(const struct slowdown *slowdown);
/*
 * Returns the time that the slower steps have lost so far. If the line explains only a part of it,
 * returns that part.
 */
double slowdown_lost_s(const struct slowdown *slowdown);
