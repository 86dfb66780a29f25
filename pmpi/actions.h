/*
 * This header defines the actions that functions.txt names. They expand within a generated wrapper,
 * and use its `call`, its `result` and its parameters. They are macros so that an argument that MPI
 * ignores is not read.
 */
#pragma once

#include "lib/job/checkpoint_client.h"
#include "lib/job/clock_anchors.h"
#include "pmpi/ignored_statuses.h"
#include "pmpi/self_attributes.h"
#include "pmpi/session.h"
#include "pmpi/waiting.h"

/* These say what the call is on. */
#define ON_KNOWN_COMM(comm) (call.on = handles_known_comm(comm))
#define ON_COMM(comm) (call.on = handles_comm(comm))
#define ON_WINDOW(win) operation_locate(&call, HANDLE_WINDOW, HANDLE(win))
#define ON_FILE(file) operation_locate(&call, HANDLE_FILE, HANDLE(file))
#define RANK (call.on->rank)
#define SIZE (call.on->size)
#define PEERS (call.on->peers.count)
#define AT_ROOT(root) operation_is_at_root(&call, root)

/* These run before the call. */
#define WAITS_FOR(kind, peer, tag) waiting_for_peer(&call, kind, peer, tag)
#define WAITS_FOR_RANKS() waiting_for_ranks(&call)
#define WAITS_FOR_REQUESTS() waiting_for_requests(&call, &completion)

/* Sizes. */
#define IN_PLACE (sendbuf == MPI_IN_PLACE)
/* With MPI_PROC_NULL as the peer or the root, `bytes` is not evaluated. */
#define BYTES_WITH(peer, bytes) (UNLIKELY((peer) == MPI_PROC_NULL) ? 0 : (bytes))

#define BYTES(count, type) payload_bytes(count, type)
#define AMOUNTS(counts, types) ((struct amounts){counts, sizeof *(counts), types})
#define SUM(counts, length) payload_sum(AMOUNTS(counts, NULL), length)
#define MIXED_BYTES(counts, types, length) payload_sum(AMOUNTS(counts, types), length)
#define NEIGHBOURS handles_sum_for_neighbours(comm, RANK, (struct amounts){0})
#define TO_NEIGHBOURS(counts, types) handles_sum_for_neighbours(comm, RANK, AMOUNTS(counts, types))

/* Point to point. */
#define KEEP_STATUS(status) \
    MPI_Status own_status; \
    if ((status) == MPI_STATUS_IGNORE) \
        (status) = &own_status; \
    call.status = (status)
#define WITH_PEER(kind, peer, tag, bytes) \
    if ((peer) != MPI_PROC_NULL) \
    operation_begin(&call, operation_with(&call, kind, peer, tag, bytes), false)
#define SEND(dest, tag, bytes) WITH_PEER(OPERATION_SEND, dest, tag, bytes)
#define RECEIVE(source, tag) operation_receive(&call, source, tag)
#define EXCHANGE(dest, tag, bytes, source, recvtag) \
    operation_exchange(&call, dest, tag, BYTES_WITH(dest, bytes), source, recvtag)
#define RECEIVE_TRUNCATED(source, tag) operation_receive_truncated(&call, source, tag)
#define PARTITIONED(kind, peer, tag, partitions, bytes) \
    if ((peer) != MPI_PROC_NULL) \
    operation_partitioned(&call, operation_with(&call, kind, peer, tag, (partitions) * (bytes)), \
                          partitions, *request)
/*
 * This runs before the call, since another thread may complete the request as soon as it is ready.
 */
#define MARK_READY(partitions, handle) \
    struct request sent; \
    bool are_last = requests_mark_ready(HANDLE(handle), partitions, &sent)
#define READIED() \
    if (are_last) \
    operation_ready(&call, &sent)
#define POLLED(found) (call.span.found_nothing = !(found))
#define PROBED(found, message) \
    if (!POLLED(found)) \
    operation_probe(&call, message)
#define CLAIM_MESSAGE(message) \
    uintptr_t claimed = (message) ? HANDLE(*(message)) : 0; \
    uint64_t claimed_at = requests_now()
#define RECEIVE_MESSAGE(truncated) operation_receive_matched(&call, claimed, claimed_at, truncated)

/*
 * These tell whether a blocking call repeats an earlier one. Each is named for the call's `after`
 * action.
 */
#define ASKED_EXCHANGE(to, tag, bytes, from, recvtag) \
    (struct asked){.communicator = HANDLE(comm), \
                   .dest = (to), \
                   .send_tag = (tag), \
                   .source = (from), \
                   .receive_tag = (recvtag)}, \
        (uint32_t)sendcount
#define ASKED_SEND(to, tag, bytes) \
    (struct asked){.communicator = HANDLE(comm), .dest = (to), .send_tag = (tag)}, (uint32_t)count
#define ASKED_RECEIVE(from, tag) \
    (struct asked){.communicator = HANDLE(comm), .source = (from), .receive_tag = (tag)}, \
        (uint32_t)count
#define MOVED_EXCHANGE(dest, tag, bytes, source, recvtag) \
    payload_moved(BYTES_WITH(dest, bytes), source, status)
#define MOVED_SEND(dest, tag, bytes) payload_moved(BYTES_WITH(dest, bytes), MPI_PROC_NULL, NULL)
#define MOVED_RECEIVE(source, tag) payload_moved(0, source, status)

/* Requests. */
#define STARTED(count, requests) completion_start(&call, count, requests)
#define SAVE_REQUESTS(count, requests) \
    struct completion completion; \
    completion_prepare(&completion, count, requests, NULL)
#define SAVE_REQUESTS_AND_STATUSES(count, requests, statuses) \
    struct completion completion; \
    completion_prepare(&completion, count, requests, &(statuses))
#define RELEASED() completion_release(&call, &completion)
#define CANCEL_ASKED(request) completion_note_cancel(&call, *(request))
/* The outputs of a call that failed are read only where the error says that they were written. */
#define COMPLETED(any, count, indices, statuses) \
    if (LIKELY(result == MPI_SUCCESS)) \
        completion_record(&call, &completion, POLLED(any) ? 0 : (count), indices, statuses); \
    else \
        completion_record_failure(&call, &completion, result, \
                                  completion_has_statuses(result) ? (count) : 0, indices, \
                                  statuses)
#define WAIT_ALL(count, requests, statuses) \
    ignored_statuses_complete_all(&completion, count, requests, NULL, statuses, true)
#define TEST_ALL(count, requests, flag, statuses) \
    ignored_statuses_complete_all(&completion, count, requests, flag, statuses, false)

/* Collectives. */
#define COLLECTIVE(kind, bytes) operation_without_peer(&call, kind, bytes)
#define ROOTED(kind, root, bytes) \
    operation_untagged(&call, kind, operation_root_rank(&call, root), BYTES_WITH(root, bytes))
/* No rank can leave this call before every rank has entered it. */
#define SYNCHRONISED(condition) \
    if (call.mode == CALL_BLOCKING && comm == pmpi.world && (condition)) \
    clock_anchors_offer(call.span.track->top->start_ticks, call.span.end_ticks)

/*
 * These make and free handles. Making one that is DERIVED is collective on its parent, and making
 * one that is ASSEMBLED is collective on itself.
 */
#define MANAGED() COLLECTIVE(OPERATION_MANAGE, 0)
#define OPENED(kind, handle, name) operation_open(&call, kind, HANDLE(*(handle)), name)
#define DUPLICATED(newcomm) OPENED(HANDLE_COMM, newcomm, "")
#define DERIVED(newcomm) \
    if (handles_add_comm(*(newcomm), &call.on->id, &call.described)) \
        operation_note_remote_group(&call, &call.described); \
    MANAGED()
#define ASSEMBLED(newcomm, origin) \
    if (handles_add_comm(*(newcomm), &(uint64_t){origin}, &call.described)) \
    call.on = &call.described, operation_note_remote_group(&call, call.on), MANAGED()
#define FORGET(kind, handle) \
    if ((handle) && communicators_forget(kind, HANDLE(*(handle)), &call.described)) \
    call.on = &call.described
#define FREED() \
    if (call.on) \
    MANAGED()

/* One-sided and files. */
#define ACCESS(kind, target, bytes) \
    if ((target) != MPI_PROC_NULL) \
    operation_untagged(&call, kind, peers_world_rank(&call.on->peers, target), bytes)
#define WINDOW_SYNC() operation_without_peer(&call, OPERATION_WINDOW_SYNC, 0)
#define WRITE(count, type) operation_without_peer(&call, OPERATION_WRITE, BYTES(count, type))
#define READ(count, type) \
    operation_without_peer(&call, OPERATION_READ, \
                           call.status ? payload_read(call.status, BYTES(count, type)) \
                                       : BYTES(count, type))
#define BEGIN_READ(count, type) operation_begin_split_read(&call, file, BYTES(count, type))
#define END_READ() operation_end_split_read(&call, file)
