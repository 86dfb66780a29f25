/*
 * This module finds the cores that the job was given, and how many of them it used. A core is a CPU
 * as the kernel counts them, so it may be a hardware thread.
 */
#pragma once

#include "analysis/workers/thread_use.h"

/* This is one rank's place on its node. Counts that the trace lacks are 0. */
struct rank_cores {
    double given;        /* to the job on this node */
    double reachable;    /* without any binding; more only for a program that has no launcher */
    int64_t ranks;       /* on this node */
    int64_t bound;       /* the CPUs that this rank may use */
    int64_t sharing;     /* the ranks that have the same CPUs, this one included */
    int64_t first_bound; /* the CPUs that it might use as it started */
    int64_t cpus_per_core;
    enum binder binder;
    /* For this long, its other Python threads and its children wanted a core. */
    double others_ready_s;
    int64_t settings[THREAD_SETTINGS];
};

struct cores {
    double given; /* NaN if it is unknown; a quota may be a fraction */
    double used;  /* a mean over the runtime, without spinning and communication; or NaN */
    struct rank_cores *by_rank; /* by number, for all ranks of the trace */
};

/* On failure the trace says why. Free `cores` either way. */
bool cores_find(struct cores *cores, const struct profile *profile, const struct thread_use *use);
void cores_free(struct cores *cores);
