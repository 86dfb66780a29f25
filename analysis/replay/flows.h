/*
 * This module observes a replay, and keeps what a timeline draws between ranks: messages and
 * critical path.
 */
#pragma once

#include "analysis/replay/replay.h"

/* A wait ended at `ns`, when the rank `latecomer` arrived. */
struct wait_end {
    int64_t latecomer;
    int64_t ns;
};

typedef ARRAY(struct wait_end) wait_ends;

struct flows {
    const bool *shown; /* by rank: whose messages are wanted */
    int64_t ranks;
    int64_t from_ns;
    bool out_of_memory;

    /* With too many messages, each slice of time keeps the message that was waited for longest. */
    int64_t messages;
    int64_t message_slice_ns;
    ARRAY(struct flow_event) events; /* a slice that has none has a `bytes` of -1 */

    /* Each rank keeps its last wait in each slice of time. */
    int64_t wait_slice_ns;
    wait_ends *waits; /* by rank */
};

/* Free `flows` either way. */
bool flows_open(struct flows *flows, const struct profile *profile, const bool *shown);
struct replay_observer flows_observer(struct flows *flows);
void flows_free(struct flows *flows);

/*
 * Follows the critical path back to the wait at which it came to this rank. Returns false if there
 * is no such wait.
 */
bool flows_step_back(const struct flows *flows, struct moment *moment);
