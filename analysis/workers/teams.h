/*
 * This module measures how well the workers within the ranks were used. A team is a set of workers
 * that share one rank's work. Each kind of team is found by a module of its own, and adds itself
 * here, so that one efficiency covers them all.
 */
#pragma once

#include "analysis/totals/profile.h"

/* Teams of different kinds may lie within each other, as a pool's workers may each have threads. */
enum team_kind {
    TEAM_OF_POOL,           /* runs tasks */
    TEAM_OF_PYTHON_THREADS, /* shares the GIL */
    TEAM_OF_NATIVE_THREADS, /* OpenMP's, or a library's own */
};

struct team {
    enum team_kind kind;
    int64_t rank;
    double weight; /* how many ranks it stands for */
    double span_s; /* from its first work to its last */
    /*
     * These are sums over the team's workers. `offered_s` is the time in which they could have
     * worked. It leaves out what another efficiency has already counted as lost, such as the rank's
     * time in MPI.
     */
    double offered_s;
    double busy_s;
};

struct teams {
    ARRAY(struct team) list;
};

/* On failure the trace says why. */
bool teams_add(struct teams *teams, const struct profile *profile, struct team team);
void teams_free(struct teams *teams);

/* Returns the share of their workers' time that the teams of one kind used, or 1 without any. */
double teams_efficiency_of(const struct teams *teams, const struct profile *profile,
                           enum team_kind kind);
/* Returns the product of all kinds' efficiencies, as far as the cores allow. */
double teams_efficiency(const struct teams *teams, const struct profile *profile);
/*
 * Returns the job's parallel efficiency, over its ranks and all their workers. Returns NaN if it is
 * unknown.
 */
double teams_parallel_efficiency(const struct teams *teams, const struct profile *profile);
