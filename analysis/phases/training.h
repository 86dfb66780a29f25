/* The steps of PyTorch training: each ends with the optimizer's step, and is split by what ran. */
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

/* Steps that take several times the usual, and the call that most of their extra time goes to. */
struct slow_steps {
    int64_t count, first; /* the second counts from 1, warm-up included */
    double usual_s, longest_s;
    double excess_s; /* of that call, over its time in other steps */
    int64_t node;    /* a function of the program's own, or a library's that one calls */
    const struct function_profile *function, *library; /* the second may be NULL */
};

/* What it costs that a data loader starts its workers anew for each pass over the data. */
struct loader_restarts {
    int64_t count;
    double time_s;    /* in starting and stopping them, and until they begin on the first batch */
    double starved_s; /* the part of that which also counts as starved */
};

/* Backward passes that reduce gradients, when there are several for one step of an optimizer. */
struct accumulation {
    double passes;    /* for each such step */
    double blocked_s; /* on those reductions */
};

/* Sums over the steps that follow the warm-up. */
struct rank_training {
    int64_t steps; /* 0 if the rank has none, or was not looked at */
    double warm_up_s, all_s, parts_s[STEP_PARTS];
    double starved_s; /* the part of loading data that is left to worker processes */
    double bytes;     /* of its communication, for each step of the whole run; or NaN */
    const struct function_profile *call, *site; /* where it blocks longest; each may be NULL */
    struct slow_steps slow;
    struct loader_restarts restarts;
    struct accumulation accumulation;
};

struct training {
    int64_t steps, warm_up_steps;  /* of the first rank that has any */
    struct rank_training *by_rank; /* by position in the profile's ranks; NULL without steps */
    bool is_thinned; /* so the parts are estimates, from the steps that the timeline has whole */
};

/* On failure the trace says why. Free `by_rank` either way. */
bool training_find(struct training *training, const struct profile *profile);
