/*
 * This module measures how the ranks used their native threads: those of OpenMP, a BLAS or numba.
 * The threads of one process are a team. Its time runs from its first parallel region to its last,
 * without the time in which the thread that starts the regions communicates or waits for others.
 * All figures are estimates.
 */
#pragma once

#include "analysis/timeline/nesting.h"
#include "analysis/workers/teams.h"

/* This is one row of the trace's table `thread_work`. */
struct thread_work {
    int64_t pid;
    int64_t member; /* 0 is the thread that starts the regions */
    int64_t pool;
    enum thread_runtime runtime;
    const struct function_profile *function; /* this and the next may be NULL */
    const struct function_profile *site;
    int64_t samples;
    double working_s;
    double blas_s; /* a part of `working_s` */
    double spinning_s;
    double asleep_s;
    double still_waiting_s; /* the part of spinning and sleep that follows a sample of waiting */
    struct interval when;
};

typedef ARRAY(struct thread_work) thread_work_list;

/*
 * Reads a rank's rows, one for each key, in the order of process, pool, line and member. A profile
 * of a region has none. On failure the trace says why. Free the items either way.
 */
bool thread_work_read(thread_work_list *list, const struct profile *profile, int64_t rank);

/* These are the parallel regions that one process starts from one line. */
struct parallel_line {
    const struct rank_profile *rank;
    const struct function_profile *site; /* may be NULL */
    bool in_child;
    bool is_blas;
    int64_t threads;
    int64_t samples;
    double work_s;    /* a sum over the threads */
    double longest_s; /* the most work of one thread */
    double shortest_s;
    double slowest_s; /* as `longest_s`, but more if the longest thread changes between regions */
    double region_s;  /* for how long the regions would last if each thread had a core */
};

/* This says what a rank's threads did besides their lines. */
struct rank_threads {
    const struct rank_profile *rank;
    double workers_s;     /* the processor time of all workers */
    double spinning_s;    /* within the runtime; the starters' too */
    int64_t largest_pool; /* of the rank's own process: its threads, whether used or not */
};

/* These are the factors of the POP model for threads. Their product is the teams' efficiency. */
struct thread_factors {
    double serial;     /* is lowered by the time outside parallel regions */
    double balance;    /* is lowered by threads that wait for one with more work */
    double scheduling; /* is lowered by all other waiting within the regions */
};

struct thread_use {
    ARRAY(struct parallel_line) lines;
    ARRAY(struct rank_threads) ranks; /* those of the profile's sample that have any rows */
    int64_t threads;                  /* of the largest team, or 0 without any */
    struct thread_factors factors;
};

/* This also adds the teams. On failure the trace says why. Free `use` either way. */
bool thread_use_find(struct thread_use *use, struct teams *teams, const struct profile *profile);
void thread_use_free(struct thread_use *use);

/* The result is all zero for a rank without native threads. */
struct rank_threads thread_use_of_rank(const struct thread_use *use,
                                       const struct rank_profile *rank);

/* Returns the share of a row's time that lies within an interval, if it was spread evenly. */
double thread_work_share_within(const struct thread_work *work, struct interval interval);
