/* Where each rank was when its record ended, and whom it was waiting for. */
#ifndef MPYPROF_WHEREABOUTS_H
#define MPYPROF_WHEREABOUTS_H

#include "analysis/profile.h"

enum { WHEREABOUTS_MAX_WAITS = 4 };

struct awaited {
    enum operation_kind kind;
    int64_t peer, tag;
};

struct whereabouts {
    const struct rank_profile *rank;
    /* Outermost first: of the main thread, unless only another thread waits in MPI. */
    ARRAY(const struct function_profile *) stack;
    double since_s; /* in the innermost call */

    int wait_count;
    struct awaited waits[WHEREABOUTS_MAX_WAITS];
    char communicator[64]; /* of the first */
    uint64_t communicator_id;
    int64_t collective; /* which of that communicator's collectives it is in, from 1; or 0 */

    struct whereabouts *waits_for; /* one rank that is known to hold it up, or NULL */
    bool in_cycle;
    struct whereabouts *same_stack_as; /* the first rank with this stack; itself for that one */
};

/* A collective that some members are in, and others have not reached. */
struct stalled_collective {
    const struct whereabouts *first_waiting;
    bool *waiting, *behind; /* by rank number */
};

struct standing {
    struct whereabouts *ranks; /* as in the profile */
    size_t rank_count;
    ARRAY(struct stalled_collective) stalled;
    double age_s; /* how long ago the latest record ended */
};

bool standing_find(struct standing *standing, const struct profile *profile);
void standing_free(struct standing *standing);

static inline bool awaited_has_peer(const struct awaited *awaited)
{
    return awaited->kind <= OPERATION_PROBE || awaited->kind == OPERATION_PARTITIONED_SEND ||
           awaited->kind == OPERATION_PARTITIONED_RECEIVE;
}

#endif
