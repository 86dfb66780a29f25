/* Watches a replay for what passes between ranks: messages, and the critical path in time. */
#ifndef MPYPROF_FLOWS_H
#define MPYPROF_FLOWS_H

#include "analysis/replay/replay.h"

struct handover {
    int64_t latecomer, ns;
};

typedef ARRAY(struct handover) handovers;

struct flows {
    const bool *shown; /* by rank: whose messages are wanted */
    int64_t ranks, from_ns;
    bool out_of_memory;

    /* Past their limit, each slice of time keeps the message that was waited for longest. */
    int64_t messages, message_slice_ns;
    ARRAY(struct flow_event) events; /* a slice that has none has a `bytes` of -1 */

    /* Likewise, each rank keeps its last wait in a slice. */
    int64_t wait_slice_ns;
    handovers *waits; /* by rank */
};

/* Free it either way. */
bool flows_open(struct flows *flows, const struct profile *profile, const bool *shown);
struct replay_observer flows_observer(struct flows *flows);
void flows_free(struct flows *flows);

/* Steps back along the critical path, to where it came to this rank. False at its beginning. */
bool flows_step_back(const struct flows *flows, struct moment *moment);

#endif
