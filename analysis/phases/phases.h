/*
 * This module finds start-up, the main loop and shutdown, and what runs in the loop. It reads a few
 * ranks' timelines.
 */
#pragma once

#include "analysis/phases/growth.h"
#include "analysis/phases/loop_times.h"
#include "analysis/phases/step_times.h"

/* A run without a main loop has only PHASE_WHOLE_RUN. */
enum phase { PHASE_START_UP, PHASE_LOOP, PHASE_SHUTDOWN, PHASE_WHOLE_RUN, PHASE_COUNT };

/* This is one rank's life, divided into phases. */
struct rank_phases {
    const struct rank_profile *rank;
    double weight; /* how many ranks it stands for */
    bool has_loop;
    struct interval intervals[PHASE_COUNT];
    struct interval runtime;          /* the rank's span; all of time with a region */
    double in_runtime_s[PHASE_COUNT]; /* each phase's part of the rank's `wall_s` */
    struct node_phases *nodes;        /* by node; NULL without a loop, or if no timeline tells */
};

struct phases {
    int64_t steps; /* 0 if no main loop was found; the times are then 0 too */
    /* These are the longest rank's times within the runtime, so they add up to the runtime. */
    double start_up_s;
    double loop_s;
    double shutdown_s;
    double import_s;             /* the part of `start_up_s` that goes to imports */
    double whole_s[PHASE_COUNT]; /* with the time before the runtime and after it */
    struct interval loop;
    step_windows step_times;         /* of the rank that gave the loop */
    ARRAY(struct rank_phases) ranks; /* the ranks that were looked at */
    double *idle_shares;             /* by function: the idle share of its exclusive time */

    /* The functions come by most exclusive time, without import machinery and idle threads. */
    ARRAY(struct function_profile) functions;
    bool functions_of_loop;                 /* their figures are the loop's, not the whole run's */
    bool functions_estimated;               /* from the loop's share on the ranks looked at */
    const struct function_profile *outside; /* has most time outside the loop, if that matters */
    double outside_s;

    struct growth growth; /* on the rank where it costs most */
    int64_t growing_rank; /* TRACE_UNKNOWN unless it grows on one rank alone */
    bool *grows;          /* by function */
};

/* On failure the trace says why. Free `phases` either way. */
bool phases_find(struct phases *phases, const struct profile *profile);
void phases_free(struct phases *phases);

/* Divides any rank's life. Free `divided->nodes` either way. */
bool phases_divide_rank(struct rank_phases *divided, const struct phases *phases,
                        const struct profile *profile, struct sampled_rank rank,
                        bool reads_timeline);
/* Returns NULL for the whole run. */
const char *phase_name(enum phase phase);

static inline double rank_phases_length_s(const struct rank_phases *phases, enum phase phase)
{
    return (double)(phases->intervals[phase].to_ns - phases->intervals[phase].from_ns) / 1e9;
}
