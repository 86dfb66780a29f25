/*
 * This module finds what a run does before its real work: imports, and all else before the runtime
 * begins.
 */
#pragma once

#include "analysis/totals/profile.h"

/*
 * Returns an array that says, by function, whether its own time lies nearly all before the runtime.
 * The caller frees it. It is NULL on a failure, which the trace then holds.
 */
bool *start_up_find(const struct profile *profile);

/*
 * Returns the share of a function's time on one rank, outside MPI, that comes before the runtime.
 */
double start_up_early_share(const struct profile *profile, int64_t rank,
                            const struct function_profile *function);

/*
 * Returns whether a thread does nearly nothing but import, as when the program is a module's body.
 */
bool start_up_is_whole_run(const struct profile *profile, const struct rows *nodes, int64_t thread);

/* These are one rank's imports, on its main thread and outside MPI. */
struct imports {
    double time_s;
    double loading_s;                              /* the part that finds, reads and links files */
    const struct function_profile *longest_module; /* may be NULL */
    const struct function_profile *own_work; /* the user's function that takes longest, or NULL */
    double own_work_s;
};

/* A program that runs in a module's body is left out. On failure the trace says why. */
bool start_up_split_imports(struct imports *imports, const struct profile *profile, int64_t rank,
                            bool has_main_loop);
