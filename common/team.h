/* The processes that write one trace together. Every member makes each call, in the same order. */
#ifndef MPYPROF_TEAM_H
#define MPYPROF_TEAM_H

#include "common/text.h"

#include <limits.h>

enum team_reduction {
    TEAM_SUM,
    TEAM_MAX,
    TEAM_SUM_BEFORE, /* over the members with lower numbers */
};

struct team {
    int member, size;
    uintptr_t comm; /* the MPI communicator, for HDF5 */
    void (*reduce)(const struct team *, enum team_reduction, int64_t *values, int count);
    void (*broadcast)(const struct team *, void *bytes, size_t size, int from);
    /* Each array has one element for each member. */
    void (*exchange_sizes)(const struct team *, const int *sent, int *received);
    void (*exchange)(const struct team *, const void *sent, const int *sent_sizes,
                     const int *sent_offsets, void *received, const int *received_sizes,
                     const int *received_offsets);
};

/* A team of one, without MPI. */
extern const struct team team_alone;

/* True if `well` on every member. Otherwise all get the failure of the first that was not. */
bool team_agree(const struct team *team, bool well, struct failure *failure);

/* What the preload asks of a parallel writer, which it loads at MPI_Finalize. */
struct collect_order {
    const struct team *team;
    const char *folder; /* NULL on a rank that has no spool */
    int owner_pid;
    char trace[PATH_MAX]; /* the name wanted, and afterwards the name taken */
    struct failure failure;
};

typedef bool collect_function(struct collect_order *order);
#define COLLECT_SYMBOL "mpyprof_collect"

#endif
