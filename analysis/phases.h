/* Start-up, the main loop and shutdown, and what runs in the loop, from a few ranks' timelines. */
#pragma once

#include "analysis/growth.h"

struct phases {
    int64_t steps; /* 0 if no main loop was found; the times are then 0 too */
    double start_up_s, loop_s, shutdown_s;
    double import_s; /* within start-up */
    struct interval loop;

    /* Without import machinery and idle threads, by most exclusive time. */
    ARRAY(struct function_profile) functions;
    bool functions_of_loop;                 /* their figures are the loop's, not the whole run's */
    bool functions_estimated;               /* from the loop's share on the ranks looked at */
    const struct function_profile *outside; /* has most time outside the loop, if that matters */
    double outside_s;

    struct growth growth; /* on the rank where it costs most */
    int64_t growing_rank; /* TRACE_UNKNOWN unless it grows on one rank alone */
    bool *grows;          /* by function */
};

/* On failure the trace says why. Free it either way. */
bool phases_find(struct phases *phases, const struct profile *profile);
void phases_free(struct phases *phases);
