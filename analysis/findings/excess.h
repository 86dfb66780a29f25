/*
 * This header describes an excess, which is the waiting that one function causes: which rank is
 * slow in the function, by how much, on which line, and who waits where. Several candidates draw
 * their own conclusions from an excess.
 */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/finding.h"

enum excess_shape {
    EXCESS_STEADY, /* one rank spends longer than the others */
    EXCESS_ALONE,  /* one rank alone does the work */
    EXCESS_MOVING, /* one rank after another is slow */
};

struct excess {
    enum excess_shape shape;
    int64_t slow_rank;                       /* the most blamed rank */
    const struct function_profile *function; /* NULL stands for all the code outside MPI */
    const struct function_profile *library;  /* where the function spends the excess, or NULL */
    const struct function_profile *site;     /* of the most blamed call path, or NULL */
    struct user_line cause_line;
    bool is_of_line;   /* the figures are those of that line, and not of the whole function */
    bool is_among_all; /* the ranks have no roles, and no master shares their work out anew */

    double time_s;       /* of the slow rank */
    double mean_s;       /* of all the ranks that it is compared with */
    double excess_s;     /* over the mean of the others */
    double removal_s;    /* what removing the excess would take off the critical path */
    double balancing_s;  /* what sharing the excess out would take off that path */
    double kernel_share; /* a share of the slow rank's time, in BLAS calls */

    const struct call_site *waited_at; /* where most of the waiting is, or NULL */
    struct user_line wait_line;
    double wait_s;
    char waiters[24];     /* a list of ranks */
    int64_t most_waiting; /* one of the waiters */

    /* If the slow rank is blocked, these say where and, if it is known, for which function. */
    struct user_line blocked_line;
    const struct function_profile *awaited;

    enum doubt doubt;
    bool is_slow_cores; /* the speed of the cores explains the excess */
    double core_speed;  /* of the slow rank, over a waiting rank's; NaN if it moves */
};

struct excesses {
    ARRAY(struct excess) list; /* the most blamed first */
};

static inline int64_t excess_rank(const struct excess *excess)
{
    if (excess->shape == EXCESS_MOVING)
        return TRACE_UNKNOWN;
    return excess->slow_rank;
}

/* Work that one rank alone does is often not needed at all. Chance alone moves some imbalance. */
static inline double excess_at_stake_s(const struct excess *excess)
{
    if (excess->shape == EXCESS_ALONE)
        return excess->removal_s;
    if (excess->shape == EXCESS_MOVING)
        return excess->balancing_s / 2;
    return excess->balancing_s;
}

/* Threads that spin make one rank after another late, by a part of its time or within a BLAS. */
static inline bool excess_may_be_spinning(const struct excess *excess)
{
    return excess->excess_s < excess->time_s / 2 || excess->kernel_share > 0.5;
}

/* Returns whether the slow rank waits for a thread or child of its own. */
static inline bool excess_awaits_helper(const struct excess *excess)
{
    return excess->awaited && !excess->cause_line.on_main_thread;
}

/* Returns whether `share` of the excess would be large enough to show. */
bool excess_is_notable(const struct excess *excess, const struct evidence *evidence, double share);
/* Returns whether the excess is large enough to show, and is the program's own doing. */
bool excess_matters(const struct excess *excess, const struct evidence *evidence);

/* Gives a finding the waiting that the excess causes. */
void excess_tell_waiting(const struct excess *excess, struct finding *finding);
