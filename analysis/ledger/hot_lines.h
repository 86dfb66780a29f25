/*
 * This module finds the lines of the program's own that take longest in the main loop. Their times
 * are sums over the ledger.
 */
#pragma once

#include "analysis/ledger/ledger.h"
#include "analysis/workers/pools.h"

enum { MOST_HOT_LINES = 20 };

struct hot_lines {
    size_t count;
    struct hot_line {
        struct user_line line; /* on the rank where it takes longest */
        double mean_s;
        /* These are means too, but `mean_s` leaves out communication and idling. */
        double class_s[LEDGER_CLASS_COUNT];
        /*
         * This is the line's time in the MPI calls that a library makes for it, on the rank where
         * that time is least. Whatever another rank spends beyond it is waiting, which is not the
         * line's doing.
         */
        double library_comm_s;
        double pool_wait_s; /* the part of `mean_s` in which a parent waits for its pool */
        int planned;        /* its position when the replay's changes were planned, or -1 */
    } list[MOST_HOT_LINES];
    double total_s;       /* the mean of all lines' time */
    double main_thread_s; /* the mean length of the loop, or of the run less its imports */
};

/*
 * Finds the main loop's hot lines, or the whole run's if the run has no main loop. Imports and idle
 * time are left out. Waiting for a pool does not count in the order. Zero-initialise `hot`. If the
 * lines are found again after the replay, each keeps the position that it was planned at.
 */
void hot_lines_find(struct hot_lines *hot, struct user_lines *lines, const struct ledger *ledger,
                    const struct pools *pools);

/*
 * Returns a row that has a site, changed as the pools show that it should count. A worker that
 * blocks within a task is not idle, and what a forked worker does outside the program's own code
 * goes to the submitting line.
 */
struct ledger_row hot_lines_place_row(const struct ledger_row *row, const struct pools *pools);

/* Returns the time by which the lines are ordered. */
static inline double hot_line_longest_s(const struct hot_line *hot)
{
    return hot->line.time_s + hot->library_comm_s;
}

/* Returns whether the line mostly waits for a pool, so that any gain lies in the tasks' lines. */
static inline bool hot_line_awaits_pool(const struct hot_line *hot)
{
    return hot->pool_wait_s > hot->mean_s / 2;
}

/* Returns all of the line's own time, as a mean over the ranks. */
static inline double hot_line_mean_s(const struct hot_line *hot)
{
    return hot->mean_s + hot->library_comm_s;
}
