/* This header defines what a replay finds, and what it reports while it runs. */
#pragma once

#include "analysis/replay/paths.h"
#include "analysis/replay/rounds.h"
#include "analysis/replay/sample.h"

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

/* This is a moment on a thread, by the trace's own clock. */
struct moment {
    int64_t rank;
    int64_t thread;
    int64_t ns;
};

/* These sums cover the calls on one call path. Each call is scaled by its stretch. */
struct call_sums {
    double wait_ns[WAIT_KIND_COUNT];
    double tiny_messages;
    double tiny_ns;
    double tiny_busy_ns;
    double small_collectives;
    double small_ns;
    double between_polls_ns; /* asleep, in slow loops that wait; part of the time in polling */
    double outside_calls_ns; /* the main thread's time in polling that lies between the calls */
};

/* This holds nothing but int64_t, since it is added up over the processes as one array. */
struct replay_counts {
    int64_t messages;
    int64_t unmatched_messages;
    int64_t collectives;
    int64_t unmatched_collectives;
    int64_t corrections; /* of clocks, where a message seemed to arrive before it left */
    /*
     * These count the other sides without which a call cannot end, and those of them that were not
     * seen to arrive in time.
     */
    int64_t required;
    int64_t required_not_seen;
    /* These count the sends by their size in bytes: 0, 1, 2 to 3, 4 to 7 and so on. */
    int64_t sizes[SIZE_CLASSES];
    int64_t size_bytes[SIZE_CLASSES];
};

/* Each field is the most on any rank. This holds nothing but int64_t, like the counts. */
struct replay_fidelity {
    int64_t shift_ns;       /* by which its clock was put forward in all */
    int64_t missing_ns;     /* of its recorded time in communication, which no event accounts for */
    int64_t unexplained_ns; /* in calls that lack an other side which they must have waited for */
};

struct replay {
    struct replay_sample sample;   /* the caller's, and the same for the whole group */
    const struct changes *changes; /* the caller's, and the same for the whole group; may be NULL */
    /* These three cover only this process's ranks. */
    struct paths paths;
    struct map sums;   /* struct call_sums *, by path */
    struct map delays; /* waits in ns, by the path that waited << 32 | the causing function + 1 */

    ARRAY(struct rounds) rounds; /* first those between collectives, then each region's */
    struct replay_counts counts;
    struct replay_fidelity fidelity;
    struct moment last_arrival; /* where the critical path ends */
    int64_t ideal_ns;           /* the runtime on an instant network */
    /*
     * These say when the last rank ends its span, in the run and in each scenario. They are
     * INT64_MIN if no end is seen.
     */
    int64_t measured_end_ns;
    int64_t changed_end_ns[SCENARIOS];
    int64_t largest_correction_ns;
    bool has_gaps; /* some rank's timeline is not whole */
};

/* A flow is a message, from the start of its send to the end of the call that received it. */
struct flow_event {
    struct moment sent;
    struct moment received;
    int64_t bytes;
    int64_t tag;
    int64_t waited_ns;
};

/* The replay calls these for this process's ranks. Any of the functions may be NULL. */
struct replay_observer {
    void *context;
    void (*on_message)(void *context, const struct flow_event *flow);
    /* A thread of `rank` has waited until the moment at which another arrived. */
    void (*on_wait)(void *context, int64_t rank, struct moment latecomer);
    void (*progress)(double fraction);
};
