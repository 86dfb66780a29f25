/*
 * This header records what a call that has succeeded did, be it blocking, non-blocking or
 * persistent.
 */
#pragma once

#include "pmpi/handles.h"
#include "pmpi/payload.h"

ALWAYS_INLINE uintptr_t operation_request(const struct call *call)
{
    return HANDLE(*(const MPI_Request *)call->request);
}

/* Returns the request's number, or 0. */
ALWAYS_INLINE uint32_t operation_begin(struct call *call, struct envelope envelope, bool exchanges)
{
    if (call->mode != CALL_BLOCKING)
        return call_post(call, operation_request(call), envelope, exchanges);
    call_record(call, &envelope, 0);
    return 0;
}

ALWAYS_INLINE struct envelope operation_with(const struct call *call, enum operation_kind kind,
                                             int peer, int tag, int64_t bytes)
{
    struct envelope envelope = {.kind = kind,
                                .communicator = call->on->number,
                                .peer = PEER_ANY,
                                .tag = tag,
                                .bytes = bytes};
    if (peer != MPI_ANY_SOURCE)
        envelope.peer = peers_world_rank(&call->on->peers, peer);
    if (tag == MPI_ANY_TAG)
        envelope.tag = TAG_ANY;
    return envelope;
}

ALWAYS_INLINE bool operation_is_at_root(const struct call *call, int root)
{
    if (call->on->inter)
        return root == MPI_ROOT;
    return root == call->on->rank;
}

/* Returns the world rank of a collective's root, or PEER_NONE for a rank that takes no part. */
ALWAYS_INLINE int32_t operation_root_rank(const struct call *call, int root)
{
    if (root == MPI_PROC_NULL)
        return PEER_NONE;
    if (root == MPI_ROOT)
        return spool->rank;
    return peers_world_rank(&call->on->peers, root);
}

ALWAYS_INLINE void operation_untagged(struct call *call, enum operation_kind kind,
                                      int32_t world_rank, int64_t bytes)
{
    operation_begin(call,
                    (struct envelope){.kind = kind,
                                      .communicator = call->on->number,
                                      .peer = world_rank,
                                      .tag = TAG_NONE,
                                      .bytes = bytes},
                    false);
}

ALWAYS_INLINE void operation_without_peer(struct call *call, enum operation_kind kind,
                                          int64_t bytes)
{
    operation_untagged(call, kind, PEER_NONE, bytes);
}

ALWAYS_INLINE void operation_receive(struct call *call, int source, int tag)
{
    if (source == MPI_PROC_NULL)
        return;
    struct envelope envelope;
    if (call->mode == CALL_BLOCKING)
        envelope =
            payload_envelope(OPERATION_RECEIVE, call->on->number, &call->on->peers, call->status);
    else
        envelope = operation_with(call, OPERATION_POST_RECEIVE, source, tag, 0);
    operation_begin(call, envelope, false);
}

static inline void operation_receive_truncated(struct call *call, int source, int tag)
{
    const MPI_Status *status = call->status;
    if (source == MPI_ANY_SOURCE)
        source = status->MPI_SOURCE;
    if (tag == MPI_ANY_TAG)
        tag = status->MPI_TAG;
    operation_begin(call, operation_with(call, OPERATION_RECEIVE, source, tag, 0), false);
}

static inline void operation_partitioned(struct call *call, struct envelope envelope,
                                         int partitions, MPI_Request handle)
{
    requests_add(TABLE_OF_REQUESTS, HANDLE(handle),
                 &(struct request){.envelope = envelope,
                                   .peers = call->on->peers,
                                   .persistent = true,
                                   .init_order = requests_next_in_order(&envelope),
                                   .partitions = partitions});
}

static inline void operation_ready(struct call *call, struct request *sent)
{
    call_note_order(call, sent);
    sent->envelope.kind = OPERATION_PARTITIONS_READY;
    span_note(&call->span, &sent->envelope, sent->number);
}

/* In an exchange that does not block, both halves belong to the one request. */
ALWAYS_INLINE void operation_exchange(struct call *call, int dest, int tag, int64_t bytes,
                                      int source, int recvtag)
{
    struct envelope sent = operation_with(call, OPERATION_SEND, dest, tag, bytes);
    if (call->mode == CALL_BLOCKING || source == MPI_PROC_NULL) {
        if (dest != MPI_PROC_NULL)
            operation_begin(call, sent, true);
        operation_receive(call, source, recvtag);
        return;
    }
    uint32_t number = operation_begin(
        call, operation_with(call, OPERATION_POST_RECEIVE, source, recvtag, 0), true);
    if (dest != MPI_PROC_NULL)
        call_record(call, &sent, number);
}

/* A matched probe takes the message out of MPI's matching, so it counts as the receive's post. */
ALWAYS_INLINE void operation_probe(struct call *call, const MPI_Message *message)
{
    const MPI_Status *status = call->status;
    if (status->MPI_SOURCE == MPI_PROC_NULL)
        return;
    enum operation_kind kind = message ? OPERATION_POST_RECEIVE : OPERATION_PROBE;
    struct request found = {.envelope =
                                payload_envelope(kind, call->on->number, &call->on->peers, status),
                            .peers = call->on->peers};
    uint32_t number = 0;
    if (message)
        number = requests_add(TABLE_OF_MESSAGES, HANDLE(*message), &found);
    call_record(call, &found.envelope, number);
}

ALWAYS_INLINE void operation_receive_matched(struct call *call, uintptr_t message, uint64_t moment,
                                             bool truncated)
{
    struct request matched;
    if (!requests_end(TABLE_OF_MESSAGES, message, moment, true, &matched))
        return;
    if (call->mode == CALL_BLOCKING) {
        matched.envelope.kind = OPERATION_RECEIVE;
        if (truncated)
            matched.envelope.bytes = 0;
        call_record(call, &matched.envelope, matched.number);
    } else {
        requests_add(TABLE_OF_REQUESTS, operation_request(call), &matched);
    }
}

static inline void operation_begin_split_read(struct call *call, MPI_File file, int64_t asked_bytes)
{
    requests_add(TABLE_OF_SPLIT_READS, HANDLE(file),
                 &(struct request){.envelope.bytes = asked_bytes});
    operation_without_peer(call, OPERATION_READ, 0);
}

static inline void operation_end_split_read(struct call *call, MPI_File file)
{
    struct request begun;
    if (requests_end(TABLE_OF_SPLIT_READS, HANDLE(file), UINT64_MAX, true, &begun))
        operation_without_peer(call, OPERATION_READ,
                               payload_read(call->status, begun.envelope.bytes));
}

static inline void operation_note_remote_group(struct call *call, const struct communicator *made)
{
    if (made->inter)
        span_note(&call->span,
                  &(struct envelope){.kind = OPERATION_REMOTE_GROUP,
                                     .communicator = made->number,
                                     .peer = peers_world_rank(&made->peers, 0),
                                     .tag = TAG_NONE,
                                     .bytes = 0},
                  0);
}

/*
 * Describes a new duplicate, window or file, which has the ranks of `call->on` and cannot yet be
 * asked about them.
 */
static inline void operation_open(struct call *call, enum handle_kind kind, uintptr_t handle,
                                  const char *name)
{
    struct communicator made = *call->on;
    communicators_add(kind, handle, &made, &call->on->id, name);
    operation_note_remote_group(call, &made);
    operation_without_peer(call, OPERATION_MANAGE, 0);
}

static inline void operation_locate(struct call *call, enum handle_kind kind, uintptr_t handle)
{
    if (!communicators_find(kind, handle, &call->described))
        call->described = (struct communicator){0};
    call->on = &call->described;
}
