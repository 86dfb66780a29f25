#include "pmpi/completion.h"

#include "pmpi/payload.h"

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
    completion->count = requests && count > 0 ? count : 0;
    completion->requests = requests;
    completion->before = completion->inline_before;
    completion->moment = requests_now();
    completion->allocated = NULL;
    if (completion->count > COMPLETION_INLINE_COUNT) {
        GUARD_SCOPE();
        completion->allocated = malloc((size_t)count * (sizeof(MPI_Status) + sizeof(MPI_Request)));
        if (!completion->allocated) {
            completion->count = 0;
            return;
        }
        own_statuses = completion->allocated;
        completion->before = (MPI_Request *)(own_statuses + count);
    }
    for (int i = 0; i < completion->count; i++)
        completion->before[i] = requests[i];
    if (statuses && *statuses == MPI_STATUSES_IGNORE)
        *statuses = own_statuses;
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
                &(struct envelope){kind, request->envelope.communicator, PEER_NONE, TAG_NONE, 0},
                request->number);
}

static void record_completed(struct call *call, const struct request *request,
                             const MPI_Status *status)
{
    const struct envelope *posted = &request->envelope;
    bool receives = posted->kind == OPERATION_POST_RECEIVE;
    /* The status of any other kind of request is undefined. */
    if ((receives || posted->kind == OPERATION_SEND) && !request->exchanges &&
        was_cancelled(status)) {
        if (envelope_is_sent(posted))
            traffic_add(call->span.track, posted->peer, -1, -posted->bytes);
        record_end(call, request, OPERATION_CANCELLED);
        return;
    }
    if (receives && (!request->exchanges || EXCHANGES_HAVE_STATUS)) {
        struct envelope arrived =
            payload_envelope(OPERATION_RECEIVE, posted->communicator, &request->peers, status);
        call_record(call, &arrived, request->number);
    } else {
        record_end(call, request, OPERATION_DONE);
    }
}

void completion_record(struct call *call, struct completion *completion, int count,
                       const int *indices, const MPI_Status *statuses)
{
    for (int i = 0; i < count && completion->count; i++) {
        int index = indices ? indices[i] : i;
        struct request request;
        if (index >= 0 && index < completion->count &&
            completion->before[index] != pmpi.request_null &&
            requests_end(TABLE_OF_REQUESTS, HANDLE(completion->before[index]), completion->moment,
                         false, &request))
            record_completed(call, &request, &statuses[i]);
    }
    if (completion->allocated)
        free(completion->allocated);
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
        if (requests_start(HANDLE(requests[i]), &request))
            call_record(call, &request.envelope, request.number);
    }
}
