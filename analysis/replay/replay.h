/*
 * Plays all ranks' MPI calls through once. Each call is entered, which offers its sends, receives
 * and collectives for matching, and is left once it is known whom it waited for. What a rank finds
 * depends on the trace alone, and not on the order in which the ranks are played; so the members of
 * a team can each take some ranks, and come to the same results as one process.
 */
#ifndef MPYPROF_REPLAY_H
#define MPYPROF_REPLAY_H

#include "analysis/replay/arrival.h"
#include "analysis/replay/rounds.h"

enum wait_kind {
    WAIT_LATE_SENDER,
    WAIT_LATE_RECEIVER,
    WAIT_AT_COLLECTIVE,
    WAIT_LATE_BROADCAST,
    WAIT_EARLY_REDUCE,
    WAIT_POLLING,
    WAIT_KIND_COUNT
};
enum { SIZE_CLASSES = 64 };

/* What the calls of one path came to. */
struct call_sums {
    int32_t path;
    int64_t wait_ns[WAIT_KIND_COUNT];
    int64_t tiny_messages, tiny_ns, pickled_bytes;
};

/* Numbers only, which are added up over the team. */
struct replay_counts {
    int64_t messages, unmatched_messages, collectives, unmatched_collectives;
    int64_t corrections; /* of clocks, where a message seemed to arrive before it left */
    /* Of sends: 0, 1, 2 to 3, 4 to 7 and so on. */
    int64_t sizes[SIZE_CLASSES], size_bytes[SIZE_CLASSES];
};

struct replay {
    /* Of this member's ranks. */
    struct paths paths;
    ARRAY(struct call_sums) sums;

    ARRAY(struct rounds) rounds; /* the intervals between collectives come first */
    struct replay_counts counts;
    struct moment last_arrival; /* where the critical path ends */
    int64_t ideal_ns;           /* the runtime on an instant network */
    int64_t largest_correction_ns;
    bool has_gaps; /* some rank's timeline is not whole */
};

/* A message, from the entry of its send to the end of the call that received it. */
struct flow_event {
    struct moment sent, received;
    int64_t bytes, tag, waited_ns;
};

/* Is told of this member's ranks. Any of the functions may be NULL. */
struct replay_observer {
    void *context;
    void (*on_message)(void *context, const struct flow_event *flow);
    /* A thread has waited until the moment at which another arrived. */
    void (*on_wait)(void *context, int64_t rank, struct moment latecomer);
    void (*progress)(double fraction);
};

/* Collective. Of all the trace's ranks, whichever the profile has chosen. Free it either way. */
bool replay_run(struct replay *replay, const struct profile *profile, const struct team *team,
                const struct replay_observer *observer);
void replay_free(struct replay *replay);

#endif
