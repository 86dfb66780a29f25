/* Where the chosen ranks wait, and because of what: the replay's results, by function and line. */
#pragma once

#include "analysis/replay/replay.h"
#include "analysis/totals/roles.h"

/* One MPI function from one line, over the ranks. */
struct call_site {
    const struct function_profile *function, *site; /* the second may be NULL */
    /* By kind, then by position in the profile's ranks. NULL for a kind that never occurs. */
    double *wait_s[WAIT_KIND_COUNT];
    double total_s[WAIT_KIND_COUNT], all_s, between_polls_s;
    /* The largest on any rank. */
    int64_t tiny_messages, small_collectives;
    double tiny_s, small_s;
    double tiny_busy_s; /* the part of `tiny_s` that is not waiting */
};

/* The rank with the longest wait of any one kind at the site. */
int64_t call_site_most_waiting_rank(const struct call_site *site, const struct profile *profile);

/* One function on one rank. In a run that recorded no functions, NULL is all code outside MPI. */
struct cause {
    const struct function_profile *function;
    int32_t rank, site; /* of an MPI call, or -1 */
    uint64_t path;      /* the identity of its most blamed call path */
    double time_s, wait_s, critical_s;
};

/* How long one rank waited at one site for one function, on whichever rank. */
struct delay {
    const struct function_profile *cause; /* NULL as in a cause */
    int32_t rank, site;                   /* the second is a position among the sites */
    int64_t ns;
};

/* The last step of a call path. */
struct path_step {
    uint64_t identity, caller; /* the second is 0 at the top */
    int32_t function;
};

/* One main thread's waiting that lies between its polls. */
struct poll_waits {
    double all_s;
    double asleep_s; /* a part of that; the rest is spent spinning */
};

/* The last two are the most events to replay. */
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
    double total_s, critical_s;
    double ideal_s, serialisation, transfer; /* NaN unless all was matched */
    double prompt_s; /* the ideal runtime if no rank slept between polls either; likewise */
};

/*
 * Collective; process 0 gets the results. Free it either way. A lone process uses threads and,
 * given `most_events`, replays only a sample of a large trace, and scales the results up.
 */
bool waits_compute(struct waits *waits, const struct profile *profile,
                   const struct process_group *group, const struct replay_observer *observer,
                   int64_t most_events);
/* In one MPI function, over all its sites and the ranks. */
double waits_in_call_s(const struct waits *waits, const struct function_profile *call);
/* Sets the ideal runtime and its efficiencies, from the profile's useful times. */
void waits_split_efficiency(struct waits *waits, const struct profile *profile);
/* NULL above the top of a path. */
const struct path_step *waits_step(const struct waits *waits, uint64_t identity);
void waits_free(struct waits *waits);
