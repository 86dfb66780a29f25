/*
 * This module follows the requests and matched messages that are in flight, by their handles and
 * whatever the ABI. Any thread may call, since one thread may complete what another began.
 *
 * A handle may be reused before the thread that completed it comes to look it up, and requests that
 * are complete from the start may share one. So a look-up names the moment at which the completing
 * call began, and takes the newest entry made until then.
 */
#pragma once

#include "lib/communication/communicators.h"
#include "lib/record/tracks/timeline.h"

/* A split read has no handle of its own, so it goes by its file's. */
enum request_table { TABLE_OF_REQUESTS, TABLE_OF_MESSAGES, TABLE_OF_SPLIT_READS, REQUEST_TABLES };

struct request {
    struct envelope envelope;
    struct peers peers;
    uint32_t number; /* in the timeline; 0 while a persistent request is idle */
    bool persistent;
    bool exchanges;     /* it both sends and receives */
    int32_t init_order; /* see requests_next_in_order */
    int64_t starts;
    int32_t partitions;
    int32_t partitions_ready;
};

extern HIDDEN _Atomic uint64_t requests_moment;
extern HIDDEN atomic_bool requests_may_be_cancelled;

ALWAYS_INLINE uint64_t requests_now(void)
{
    return atomic_load_explicit(&requests_moment, memory_order_relaxed);
}

ALWAYS_INLINE void requests_expect_cancels(void)
{
    requests_may_be_cancelled = true;
}

/* Returns a hash of all the envelope's fields but its bytes. */
static inline uint64_t envelope_channel(const struct envelope *envelope)
{
    uint64_t hash = hash_add(0, (uint64_t)envelope->kind << 32 | envelope->communicator);
    hash = hash_add(hash, (uint32_t)envelope->peer);
    return hash_add(hash, (uint32_t)envelope->tag);
}

/* Gives a fresh number to a source that follows its requests itself. */
uint32_t requests_next_number(void);
/* Gives the request a number, unless it has one or is persistent, and returns its number. */
uint32_t requests_add(enum request_table table, uintptr_t handle, const struct request *request);
/* False unless the request is active. */
bool requests_peek(uintptr_t handle, struct request *found);
/*
 * Partitioned messages and persistent collectives match in the order in which their requests were
 * made. Returns how many were made before with this kind, communicator, peer and tag.
 */
int32_t requests_next_in_order(const struct envelope *envelope);
/* Marks partitions of a send as ready. True if they are its last. */
bool requests_mark_ready(uintptr_t handle, int64_t partitions, struct request *found);
/* Gives a persistent request the number of a new round. */
bool requests_start(uintptr_t handle, struct request *started);
/* Ends a request; a persistent one only falls idle, unless `freed`. False if it was not active. */
bool requests_end(enum request_table table, uintptr_t handle, uint64_t moment, bool freed,
                  struct request *ended);

/*
 * This is called before an episode, since MPI may have given the old handles to new requests
 * unseen.
 */
void requests_forget_all(void);
