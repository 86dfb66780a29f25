/* Watches a replay for what passes between ranks: messages, and the critical path in time. */
#ifndef MPYPROF_CROSSINGS_H
#define MPYPROF_CROSSINGS_H

#include "analysis/replay/replay.h"

struct handover {
    int64_t latecomer, ns;
};

typedef ARRAY(struct handover) handovers;

struct crossings {
    const bool *shown; /* by rank: whose messages are wanted */
    int64_t ranks, from_ns;
    bool out_of_memory;

    /* Past their limit, each slice of time keeps the message that was waited for longest. */
    int64_t messages, message_slice_ns;
    ARRAY(struct passage) passages; /* a slice that has none has a `bytes` of -1 */

    /* Likewise, each rank keeps its last wait in a slice. */
    int64_t wait_slice_ns;
    handovers *waits; /* by rank */
};

/* Free it either way. */
bool crossings_open(struct crossings *crossings, const struct profile *profile, const bool *shown);
struct replay_observer crossings_observer(struct crossings *crossings);
void crossings_free(struct crossings *crossings);

/* Steps back along the critical path, to where it came to this rank. False at its beginning. */
bool crossings_step_back(const struct crossings *crossings, struct moment *moment);

#endif
