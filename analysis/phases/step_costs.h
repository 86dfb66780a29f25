/*
 * This module finds what each line or function costs one rank in a step, before and after the steps
 * became slower, and what the machine did to that rank meanwhile.
 */
#pragma once

#include "analysis/lines/own_code.h"
#include "analysis/phases/step_times.h"

/* The slower steps are judged in parts, since a lasting cause shows in all of them. */
enum { STEP_COST_PARTS = 3 };

/* A cost's times are seconds in one step. */
struct step_cost {
    const struct function_profile *function;
    const struct function_profile *site; /* NULL for all of the function */
    double before_s;
    double after_s;
    double parts_s[STEP_COST_PARTS];
    double asleep_after_s; /* a part of `after_s` */
};

struct step_costs {
    int64_t rank;
    ARRAY(struct step_cost) lines;     /* from samples, outside communication */
    ARRAY(struct step_cost) functions; /* of the program's own, with libraries; from the timeline */
    struct step_cost useful;           /* the sum of the lines */
    struct step_cost running;          /* the part of `useful` on a core, or waiting for one */
    struct step_cost timed;            /* the sum of the functions */
    double samples_before;
    double samples_after;
    double further_queued_s; /* by how much the rank waits longer for a core */
    double probe_ratio; /* how many times as long its core takes for fixed work; 1 if unknown */
};

/* Finds all but `functions`. On failure the trace says why. Free `costs` either way. */
bool step_costs_sample(struct step_costs *costs, const struct profile *profile,
                       const struct own_code *own, int64_t rank, const struct step_change *change);
/* Adds `functions`, if the rank has a timeline. */
bool step_costs_time_functions(struct step_costs *costs, const struct profile *profile,
                               const struct own_code *own, const struct step_change *change);
void step_costs_free(struct step_costs *costs);

static inline double step_cost_excess_s(const struct step_cost *cost)
{
    return cost->after_s - cost->before_s;
}
