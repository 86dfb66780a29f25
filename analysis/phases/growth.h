/* This module finds the function whose time grows from step to step of one rank's main loop. */
#pragma once

#include "analysis/phases/main_loop.h"

struct growth {
    const struct function_profile *function; /* NULL if none grows */
    double first_s;                          /* its time in the first step, outside MPI */
    double last_s;                           /* its time in the last step, outside MPI */
    double saving_s; /* what would be saved if every step were like the first */
};

/*
 * This also sets `grows`, by function, for the callers and callees that grow with the function that
 * is found.
 */
bool growth_find(struct growth *growth, bool *grows, struct rank_timeline *timeline,
                 const struct thread *main_thread, const struct main_loop *loop);
