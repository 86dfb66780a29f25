/*
 * This module knows the communicators, windows and files that are alive, by their handles and
 * whatever the ABI. Any thread may call. A description is a value: a copy stays good after the
 * handle is freed.
 */
#pragma once

#include "lib/spool/spool.h"

enum handle_kind { HANDLE_COMM, HANDLE_WINDOW, HANDLE_FILE, HANDLE_BACK_END, HANDLE_KIND_COUNT };

/*
 * The world rank of each peer. It comes from `table`, which is never freed. Without a table, it is
 * first + peer * stride.
 */
struct peers {
    const int32_t *table;
    int32_t first;
    int32_t stride;
    int32_t count;
};

struct communicator {
    struct peers peers; /* the remote group of an intercommunicator */
    uint32_t number;    /* in the spool, or 0 */
    uint32_t record;    /* offset in the spool, or 0 */
    int32_t rank;
    int32_t size;
    bool inter;
    uint64_t members; /* a hash of the groups, the same on every rank */
    uint64_t id;
};

ALWAYS_INLINE int32_t peers_world_rank(const struct peers *peers, int32_t peer)
{
    if (UNLIKELY((uint32_t)peer >= (uint32_t)peers->count))
        return PEER_OUTSIDE;
    if (peers->table)
        return peers->table[peer];
    return peers->first + peer * peers->stride;
}

struct peers peers_from(const int32_t *world_ranks, int32_t count);

/*
 * This number changes whenever a handle's meaning does, so threads may keep what they have looked
 * up.
 */
extern HIDDEN _Atomic uint64_t communicators_generation;

bool communicators_find(enum handle_kind kind, uintptr_t handle, struct communicator *found);
/* Forgets a handle, and puts what it meant into `found`. */
bool communicators_forget(enum handle_kind kind, uintptr_t handle, struct communicator *found);

/*
 * Ranks agree on an id without a message, because they create communicators with the same `members`
 * and `origin` in the same order. An `origin` of NULL says that the creation was not seen.
 */
void communicators_add(enum handle_kind kind, uintptr_t handle, struct communicator *made,
                       const uint64_t *origin, const char *name);
void communicators_name(const struct communicator *communicator, const char *name);
/*
 * Returns the name of the communicator with this number, or NULL if it has none. The text lasts as
 * long as the process.
 */
const char *communicators_name_of(uint32_t number);

/* This is called before an episode, whose spool knows none of the earlier communicators. */
void communicators_forget_all(void);
/*
 * Adds a communicator that was made before the episode. All ranks can tell it only by its members,
 * so those with the same members in the same order count as one.
 */
void communicators_add_earlier(uintptr_t handle, struct communicator *made, const char *name);
