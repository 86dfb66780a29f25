/*
 * Plays all ranks' MPI calls through once, in the order of time. Each call is entered, which offers
 * its sends, receives and collectives for matching, and later left, which is when it is known whom
 * it waited for.
 */
#ifndef MPYPROF_REPLAY_H
#define MPYPROF_REPLAY_H

#include "analysis/replay/matching.h"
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

/* A moment on a thread, by the trace's own clock. */
struct moment {
    int64_t rank, thread, ns;
};

struct replay {
    struct paths paths;
    struct matching matching;
    ARRAY(struct call_sums) sums;
    ARRAY(struct rounds) rounds; /* the intervals between collectives come first */
    int64_t sizes[SIZE_CLASSES],
        size_bytes[SIZE_CLASSES]; /* of sends: 0, 1, 2 to 3, 4 to 7 and so on */
    int64_t events;
    struct moment last_arrival; /* where the critical path ends */
    int64_t ideal_ns;           /* the runtime on an instant network */
    int64_t corrections,
        largest_correction_ns; /* of clocks, where a message seemed to arrive before it left */
    bool has_gaps;             /* some rank's timeline is not whole */
};

/* A message, from the entry of its send to the end of the call that received it. */
struct passage {
    struct moment sent, received;
    int64_t bytes, tag, waited_ns;
};

/* Any of the functions may be NULL. */
struct replay_observer {
    void *context;
    void (*on_message)(void *context, const struct passage *passage);
    /* A thread has waited until the moment at which another arrived. */
    void (*on_wait)(void *context, int64_t rank, struct moment latecomer);
    void (*progress)(double fraction);
};

/* Of all the trace's ranks, whichever the profile has chosen. Free it either way. */
bool replay_run(struct replay *replay, const struct profile *profile,
                const struct replay_observer *observer);
void replay_free(struct replay *replay);

#endif
