/* What each member of a replay has found about its own ranks, as letters to member 0. */
#ifndef MPYPROF_RESULTS_H
#define MPYPROF_RESULTS_H

#include "analysis/replay/replay.h"

enum result_kind { RESULT_CALLS, RESULT_CAUSE, RESULT_STEP };

/* One path of an MPI call. */
struct path_calls {
    int32_t rank, function, site;
    struct call_sums sums;
};

/* All paths of one function on one rank; -1 is the code outside MPI where none was recorded. */
struct path_cause {
    int32_t rank, function, site;
    uint64_t path; /* the identity of the one that has most of the blame */
    struct activity sums;
};

/* The last step of a call path. */
struct path_step {
    uint64_t identity, caller; /* the second is 0 at the top */
    int32_t function;
};

/* It uses up the replay's activities. False when out of memory. */
bool results_send(struct replay *replay, struct post *post);

#endif
