/* The processes that write one trace together. Every member makes each call, in the same order. */
#pragma once

#include "common/array.h"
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
    /*
     * Sends to the member `distance` further round the ring, and receives from the one as far back.
     * Either buffer may be NULL, to do only the other. Returns the bytes received.
     */
    int (*shift)(const struct team *, int distance, const void *sent, int sent_bytes,
                 void *received, int room_bytes);
    /* The members that give the same non-negative colour; with `by_node`, only those of one node.
     */
    struct team (*split)(const struct team *, bool by_node, int colour);
    void (*free)(struct team *);
};

static inline void team_send(const struct team *team, const void *bytes, int size, int to)
{
    team->shift(team, to - team->member, bytes, size, NULL, 0);
}

static inline void team_receive(const struct team *team, void *bytes, int size, int from)
{
    team->shift(team, team->member - from, NULL, 0, bytes, size);
}

/* A team of one, without MPI. */
extern const struct team team_alone;

/* True if `well` on every member. Otherwise all get the failure of the first that was not. */
bool team_agree(const struct team *team, bool well, struct failure *failure);

typedef ARRAY(char) parcel;

/* False when out of memory. */
bool parcel_add(parcel *to, const void *bytes, size_t size);

/*
 * A shift of any size, which adds to `received`. Data reaches any member in one such step for each
 * bit of its distance, so nobody talks to more than a few others. False when out of memory, which
 * the others do not notice. Not for a team of one, nor for two threads at once.
 */
bool team_pass(const struct team *team, int distance, const parcel *sent, parcel *received);

static inline int team_distance(const struct team *team, int from, int to)
{
    return to >= from ? to - from : to - from + team->size;
}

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
