#include "pmpi/completion.h"

#include <stdlib.h>

/* For MPI_Isendrecv, MPICH returns a status left over from some earlier request. */
#ifdef OPEN_MPI
enum { EXCHANGES_HAVE_STATUS = true };
#else
enum { EXCHANGES_HAVE_STATUS = false };
#endif

void completion_prepare(struct completion *completion, int count, const MPI_Request *requests,
                        MPI_Status **statuses)
{
    MPI_Status *own_statuses = completion->inline_statuses;
    completion->count = 0;
    if (requests && count > 0)
        completion->count = count;
    completion->requests = requests;
    completion->before = completion->inline_before + 1;
    completion->moment = requests_now();
    completion->allocated = NULL;
    completion->ignores_statuses = completion->has_failed = false;
    if (completion->count > COMPLETION_INLINE_COUNT) {
        GUARD_SCOPE();
        completion->allocated =
            malloc((size_t)count * sizeof(MPI_Status) + ((size_t)count + 1) * sizeof(MPI_Request));
        if (!completion->allocated) {
            completion->count = 0;
            return;
        }
        own_statuses = completion->allocated;
        completion->before = (MPI_Request *)(own_statuses + count) + 1;
    }
    for (int i = 0; i < completion->count; i++)
        completion->before[i] = requests[i];
    if (statuses && *statuses == MPI_STATUSES_IGNORE) {
        *statuses = own_statuses;
        completion->ignores_statuses = true;
    }
}

static bool was_cancelled(const MPI_Status *status)
{
    int cancelled = 0;
    if (UNLIKELY(atomic_load_explicit(&requests_may_be_cancelled, memory_order_relaxed)))
        pmpi.Test_cancelled(status, &cancelled);
    return cancelled;
}

static void record_end(struct call *call, const struct request *request, enum operation_kind kind)
{
    call_record(call,
                &(struct envelope){.kind = kind,
                                   .communicator = request->envelope.communicator,
                                   .peer = PEER_NONE,
                                   .tag = TAG_NONE,
                                   .bytes = 0},
                request->number);
}

static void record_completed(struct call *call, const struct request *request,
                             const MPI_Status *status, bool truncated)
{
    const struct envelope *posted = &request->envelope;
    bool receives = posted->kind == OPERATION_POST_RECEIVE;
    /* The status of any other kind of request is undefined. */
    if ((receives || posted->kind == OPERATION_SEND) && !request->exchanges && !truncated &&
        was_cancelled(status)) {
        if (envelope_is_sent(posted))
            traffic_add(call->span.track, posted->peer, -1, -posted->bytes);
        record_end(call, request, OPERATION_CANCELLED);
        return;
    }
    if (receives && (!request->exchanges || EXCHANGES_HAVE_STATUS)) {
        struct envelope arrived =
            payload_envelope(OPERATION_RECEIVE, posted->communicator, &request->peers, status);
        if (truncated)
            arrived.bytes = 0;
        call_record(call, &arrived, request->number);
        return;
    }
    if (posted->kind == OPERATION_READ)
        call_record(call,
                    &(struct envelope){.kind = OPERATION_READ,
                                       .communicator = posted->communicator,
                                       .peer = PEER_NONE,
                                       .tag = TAG_NONE,
                                       .bytes = payload_read(status, posted->bytes)},
                    0);
    record_end(call, request, OPERATION_DONE);
}

void completion_record(struct call *call, struct completion *completion, int count,
                       const int *indices, const MPI_Status *statuses)
{
    if (UNLIKELY(completion->has_failed)) {
        completion_record_failure(call, completion, MPI_ERR_IN_STATUS, count, indices, statuses);
        return;
    }
    for (int i = 0; i < count && completion->count; i++) {
        int index = indices ? indices[i] : i;
        struct request request;
        if (index >= 0 && index < completion->count &&
            completion->before[index] != pmpi.request_null &&
            requests_end(TABLE_OF_REQUESTS, HANDLE(completion->before[index]), completion->moment,
                         false, &request))
            record_completed(call, &request, &statuses[i], false);
    }
    if (completion->allocated)
        free(completion->allocated);
}

void completion_record_failure(struct call *call, struct completion *completion, int error,
                               int count, const int *indices, const MPI_Status *statuses)
{
    bool is_in_status = payload_error_class(error) == MPI_ERR_IN_STATUS;
    for (int i = 0; i < count && i < completion->count; i++) {
        int index = indices ? indices[i] : i;
        if (index < 0 || index >= completion->count ||
            completion->before[index] == pmpi.request_null)
            continue;
        int class = payload_error_class(is_in_status ? statuses[i].MPI_ERROR : error);
        MPI_Request before = completion->before[index];
        MPI_Request after = completion->requests[index];
        struct request request;
        if (class == MPI_ERR_PENDING ||
            !requests_end(TABLE_OF_REQUESTS, HANDLE(before), completion->moment, before != after,
                          &request))
            continue;
        completion->before[index] = after; /* so that it is not released as well */
        if (class == MPI_SUCCESS || class == MPI_ERR_TRUNCATE)
            record_completed(call, &request, &statuses[i], class == MPI_ERR_TRUNCATE);
        else
            record_end(call, &request, OPERATION_RELEASED);
    }
    completion_release(call, completion);
}

void completion_note_cancel(struct call *call, MPI_Request handle)
{
    struct request request;
    if (requests_peek(HANDLE(handle), &request))
        span_note(&call->span,
                  &(struct envelope){.kind = OPERATION_CANCEL,
                                     .communicator = request.envelope.communicator,
                                     .peer = PEER_NONE,
                                     .tag = TAG_NONE,
                                     .bytes = 0},
                  request.number);
}

void completion_release(struct call *call, struct completion *completion)
{
    for (int i = 0; i < completion->count; i++) {
        struct request request;
        if (completion->before[i] != completion->requests[i] &&
            requests_end(TABLE_OF_REQUESTS, HANDLE(completion->before[i]), completion->moment, true,
                         &request))
            record_end(call, &request, OPERATION_RELEASED);
    }
    free(completion->allocated);
}

void completion_start(struct call *call, int count, const MPI_Request *requests)
{
    for (int i = 0; i < count; i++) {
        struct request request;
        if (!requests_start(HANDLE(requests[i]), &request))
            continue;
        if (request.envelope.kind == OPERATION_PARTITIONED_SEND ||
            request.envelope.kind == OPERATION_PARTITIONED_RECEIVE)
            call_note_order(call, &request);
        call_record(call, &request.envelope, request.number);
    }
}
