/* This module finds where each rank was when its record ended, and whom it was waiting for. */
#pragma once

#include "analysis/totals/torch_groups.h"
#include "analysis/waits/family.h"

enum { RANK_STATUS_MAX_WAITS = 4 };

/* This is an operation that a rank is blocked in. */
struct awaited {
    enum operation_kind kind;
    int64_t peer;
    int64_t tag;
};

/* A status is a node of the graph. Its edge is `waits_for`. */
struct rank_status {
    const struct rank_profile *rank;
    /*
     * The stack lists the outermost call first. It is the main thread's, unless only another thread
     * waits in MPI.
     */
    call_stack stack;
    double since_s; /* in the innermost call */
    /*
     * This is the program's line in which that thread was last sampled during this call, or NULL.
     */
    const struct function_profile *line;
    bool is_blocked; /* it is blocked on that line, outside communication */

    int wait_count;
    struct awaited waits[RANK_STATUS_MAX_WAITS];
    char communicator[64]; /* of the first of `waits` */
    uint64_t communicator_id;
    int64_t collective; /* which of that communicator's collectives it is in, from 1; or 0 */

    struct rank_status *waits_for; /* one rank that is known to hold it up, or NULL */
    bool in_cycle;
    /*
     * This is a rank with an uncaught exception that it waits for, directly or through others; or
     * NULL.
     */
    const struct rank_status *held_by;
    struct family family;
    struct rank_status *same_stack_as; /* the first rank with this stack, which may be this one */
};

/* A collective is stalled if some members are in it, and others have not reached it. */
struct stalled_collective {
    const struct rank_status *first_waiting;
    bool *waiting; /* by rank number */
    bool *behind;  /* by rank number */
};

struct wait_for_graph {
    struct rank_status *ranks; /* as in the profile */
    size_t rank_count;
    ARRAY(struct stalled_collective) stalled;
    struct torch_groups groups;
    double age_s; /* how long ago the latest record ended */
};

/* On failure the trace says why. Free the graph either way. */
bool wait_for_graph_find(struct wait_for_graph *graph, const struct profile *profile);
void wait_for_graph_free(struct wait_for_graph *graph);

static inline bool awaited_has_peer(const struct awaited *awaited)
{
    return operation_is(awaited->kind, TRAIT_POINT_TO_POINT);
}
