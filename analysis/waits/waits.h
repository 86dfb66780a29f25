/*
 * This module gives the replay's results by function and line: where the chosen ranks wait, and
 * because of what.
 */
#pragma once

#include "analysis/replay/replay.h"
#include "analysis/totals/roles.h"

/* A call site is one MPI function, called from one line, over all the ranks. */
struct call_site {
    const struct function_profile *function;
    const struct function_profile *site; /* may be NULL */
    /*
     * The waits are indexed by kind, and then by position in the profile's ranks. A kind that never
     * occurs has NULL.
     */
    double *wait_s[WAIT_KIND_COUNT];
    double total_s[WAIT_KIND_COUNT];
    double all_s;
    double between_polls_s;
    /* The figures from here on are the largest on any rank. */
    int64_t tiny_messages;
    int64_t small_collectives;
    double tiny_s;
    double small_s;
    double tiny_busy_s; /* the part of `tiny_s` that is not waiting */
};

/* Returns the rank with the longest wait of any one kind at the site. */
int64_t call_site_most_waiting_rank(const struct call_site *site, const struct profile *profile);

/*
 * A cause is one function on one rank. In a run that recorded no functions, a NULL function is all
 * code outside MPI.
 */
struct cause {
    const struct function_profile *function;
    int32_t rank;
    int32_t site;  /* the site of an MPI call, or -1 */
    uint64_t path; /* the identity of its most blamed call path */
    double time_s;
    double wait_s;
    double critical_s;
};

/* A delay says how long one rank waited at one site for one function, on whichever rank. */
struct delay {
    const struct function_profile *cause; /* NULL as in a cause */
    int32_t rank;
    int32_t site; /* a position among the sites */
    int64_t ns;
};

/* This is the last step of a call path. */
struct path_step {
    uint64_t identity;
    uint64_t caller; /* 0 at the top */
    int32_t function;
};

/* This is one main thread's waiting that lies between its polls. */
struct poll_waits {
    double all_s;
    double asleep_s; /* a part of `all_s`; the rest is spent spinning */
};

/* The last two efforts are the most events to replay. */
enum wait_effort {
    WAITS_NONE = -1,
    WAITS_ALL,
    WAITS_QUICKLY = 10000000,
    WAITS_PATIENTLY = 100000000
};

struct waits {
    bool analysed;
    struct replay replay;
    ARRAY(struct call_site) sites;    /* the longest first */
    ARRAY(struct cause) causes;       /* all that took time; the most blamed first */
    ARRAY(struct delay) delays;       /* in no order; a rank, site and cause may repeat */
    struct poll_waits *between_polls; /* by position in the profile's ranks, or NULL */
    struct map steps;                 /* of the causes' paths, by identity */
    double total_s;
    double critical_s;
    /* These figures are NaN unless all calls were matched. */
    double ideal_s;
    double serialisation;
    double transfer;
    double prompt_s; /* the ideal runtime if no rank slept between polls either */
};

/*
 * This is collective, and process 0 gets the results. Free `waits` either way. A lone process uses
 * threads and, given `most_events`, replays only a sample of a large trace, and scales the results
 * up.
 */
bool waits_compute(struct waits *waits, const struct profile *profile,
                   const struct process_group *group, const struct replay_observer *observer,
                   int64_t most_events);
/* Returns the waiting in one MPI function, over all its sites and all the ranks. */
double waits_in_call_s(const struct waits *waits, const struct function_profile *call);
/* Sets the ideal runtime and its efficiencies, from the profile's useful times. */
void waits_split_efficiency(struct waits *waits, const struct profile *profile);
/* Returns NULL above the top of a path. */
const struct path_step *waits_step(const struct waits *waits, uint64_t identity);
void waits_free(struct waits *waits);
