/* Where the chosen ranks wait, and because of what: the replay's results, by function and line. */
#ifndef MPYPROF_WAITS_H
#define MPYPROF_WAITS_H

#include "analysis/replay/results.h"
#include "analysis/roles.h"

/* One MPI function from one line, over the ranks. */
struct call_site {
    const struct function_profile *function, *site; /* the second may be NULL */
    double *
        wait_s[WAIT_KIND_COUNT]; /* by position in the profile's ranks; NULL if it never waits so */
    double total_s[WAIT_KIND_COUNT], all_s;
    /* On the rank where each is most. The time in pickling is an estimate. */
    int64_t tiny_messages, pickled_bytes;
    double tiny_s, pickling_s;
};

/* One function on one rank. Without a function, the code outside MPI in a run that recorded none.
 */
struct cause {
    const struct function_profile *function;
    int32_t rank, site; /* of an MPI call, or -1 */
    uint64_t path;      /* the identity of the one that has most of the blame */
    double time_s, wait_s, critical_s;
};

struct waits {
    bool analysed;
    struct replay replay;
    ARRAY(struct call_site) sites; /* the longest first */
    ARRAY(struct cause) causes;    /* all that took time; the most blamed first */
    ARRAY(struct path_step) steps; /* of the causes' paths */
    struct map step_by_identity;   /* index + 1 */
    double total_s, critical_s;
    double ideal_s, serialisation, transfer; /* NaN unless all was matched */
};

/* Whether the trace is small enough to be analysed without being asked for. */
bool waits_are_quick(const struct trace *trace, int64_t most_events);
/* Collective; member 0 gets the results. Free it either way. */
bool waits_compute(struct waits *waits, const struct profile *profile, const struct team *team,
                   const struct replay_observer *observer);
/* NULL above the top of a path. */
const struct path_step *waits_step(const struct waits *waits, uint64_t identity);
void waits_free(struct waits *waits);

#endif
