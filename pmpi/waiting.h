/*
 * This header stores in the track whom a call is about to wait for, so that a hang can be explained
 * from outside. This runs before MPI has checked the arguments, so it asks MPI nothing.
 */
#pragma once

#include "pmpi/completion.h"
#include "pmpi/operations.h"

ALWAYS_INLINE void waiting_add(struct call *call, const struct envelope *envelope)
{
    struct spool_track *track = call->span.track->shared;
    track->waits[call->wait_count] = (struct spool_wait){.kind = envelope->kind,
                                                         .communicator = envelope->communicator,
                                                         .peer = envelope->peer,
                                                         .tag = envelope->tag};
    track->wait_count = ++call->wait_count;
}

ALWAYS_INLINE void waiting_for_peer(struct call *call, enum operation_kind kind, int peer, int tag)
{
    if (call->request || !call->on || peer == MPI_PROC_NULL)
        return;
    struct envelope envelope = operation_with(call, kind, peer, tag, 0);
    waiting_add(call, &envelope);
}

/* Ranks enter a communicator's collectives in one order, so the counts tell who is behind. */
ALWAYS_INLINE void waiting_for_ranks(struct call *call)
{
    if (!call->on || !call->on->record)
        return;
    ((struct spool_communicator *)spool_at(call->on->record))->collectives++;
    if (!call->request)
        waiting_add(call, &(struct envelope){.kind = OPERATION_BARRIER,
                                             .communicator = call->on->number,
                                             .peer = PEER_NONE,
                                             .tag = TAG_NONE,
                                             .bytes = 0});
}

/* Which of the requests are still pending is not known, so the first few are stored. */
static inline void waiting_for_requests(struct call *call, const struct completion *completion)
{
    for (int i = 0; i < completion->count && call->wait_count < SPOOL_MAX_WAITS; i++) {
        struct request request;
        if (completion->before[i] != pmpi.request_null &&
            requests_peek(HANDLE(completion->before[i]), &request))
            waiting_add(call, &request.envelope);
    }
}
