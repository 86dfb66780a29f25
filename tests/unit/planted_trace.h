/*
 * This module builds a small trace by hand. Each rank has one thread, and all times are in
 * milliseconds.
 */
#pragma once

#include "analysis/timeline/events.h"

enum { MOST_RANKS = 3, MS = 1000000 };
enum { WORLD, DUPLICATE }; /* two communicators of all ranks */

enum planted_function {
    STEP, /* a region, within which all the others are called */
    SOLVE,
    ASSEMBLE,
    OUTPUT,
    DGEMM,
    INIT,
    FINALIZE,
    BLOCKING, /* any MPI call that has no traits of its own */
    TEST,
    CANCEL,
    ALLTOALLV,
    PLANTED_FUNCTIONS
};

/* Starts a new trace, in which all ranks have left MPI_Init at time 0. */
void plant_ranks(int ranks);
int planted_ranks(void);
/* Adds a call from the end of the rank's last call until `end_ms`. */
void plant_call(int rank, enum planted_function function, int64_t end_ms);
/* Adds an operation to the rank's last call. */
void plant_operation(int rank, struct operation operation);
/* Adds an occurrence of STEP, from the end of the last step to the end of the rank's last call. */
void plant_step(int rank);
/* Gives every rank's clock this error. Otherwise the clocks are exact. */
void plant_clock_error(int64_t error_ms);
/* With `reversed`, rank r is written as rank N - 1 - r. */
void planted_trace_write(const char *path, bool reversed);
