/*
 * This module finds the steps of PyTorch training. Each step ends with the optimizer's step, and is
 * split by what ran in it.
 */
#pragma once

#include "analysis/totals/profile.h"

enum step_part {
    PART_DATA,
    PART_FORWARD,
    PART_BACKWARD,
    PART_COMMUNICATION, /* in which the main thread blocks */
    PART_OPTIMIZER,
    PART_OTHER,
    STEP_PARTS
};

/*
 * This describes the steps that take several times the usual, and the call that most of their extra
 * time goes to.
 */
struct slow_steps {
    int64_t count;
    int64_t first; /* counted from 1, with the warm-up */
    double usual_s;
    double longest_s;
    double excess_s; /* of the call in `node`, over its time in other steps */
    int64_t node; /* a function of the program's own, or a library's that such a function calls */
    const struct function_profile *function;
    const struct function_profile *library; /* may be NULL */
};

/* This is what it costs that a data loader starts its workers anew for each pass over the data. */
struct loader_restarts {
    int64_t count;
    double time_s;    /* in starting and stopping the workers, up to their first batch */
    double starved_s; /* the part of `time_s` that also counts as starved */
};

/* Gradients accumulate if several backward passes reduce them for one step of an optimizer. */
struct accumulation {
    double passes;    /* for each step of the optimizer */
    double blocked_s; /* on those reductions */
};

/* These sums cover the steps that follow the warm-up. */
struct rank_training {
    int64_t steps; /* 0 if the rank has none, or was not looked at */
    double warm_up_s;
    double all_s;
    double parts_s[STEP_PARTS];
    double starved_s; /* the part of loading data that is left to worker processes */
    double bytes;     /* of its communication, for each step of the whole run; or NaN */
    const struct function_profile *call; /* where it blocks longest, or NULL */
    const struct function_profile *site; /* the line of that call, or NULL */
    struct slow_steps slow;
    struct loader_restarts restarts;
    struct accumulation accumulation;
};

struct training {
    int64_t steps;                 /* of the first rank that has any */
    int64_t warm_up_steps;         /* of the same rank */
    struct rank_training *by_rank; /* by position in the profile's ranks; NULL without steps */
    bool is_thinned; /* the parts are then estimates, from the steps that the timeline has whole */
};

/* On failure the trace says why. Free `by_rank` either way. */
bool training_find(struct training *training, const struct profile *profile);
