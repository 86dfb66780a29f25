#include "pmpi/completion.h"

#include "pmpi/payload.h"

#include <stdlib.h>

/* For MPI_Isendrecv, MPICH returns a status left over from some earlier request. */
#ifdef OPEN_MPI
enum { EXCHANGES_HAVE_STATUS = true };
#else
enum { EXCHANGES_HAVE_STATUS = false };
#endif

void completion_watch(struct watch *watch, int count, const MPI_Request *requests,
                      MPI_Status **statuses)
{
    MPI_Status *own_statuses = watch->inline_statuses;
    watch->count = requests && count > 0 ? count : 0;
    watch->requests = requests;
    watch->before = watch->inline_before;
    watch->moment = requests_now();
    watch->allocated = NULL;
    if (watch->count > COMPLETION_INLINE_COUNT) {
        GUARD_SCOPE();
        watch->allocated = malloc((size_t)count * (sizeof(MPI_Status) + sizeof(MPI_Request)));
        if (!watch->allocated) {
            watch->count = 0;
            return;
        }
        own_statuses = watch->allocated;
        watch->before = (MPI_Request *)(own_statuses + count);
    }
    for (int i = 0; i < watch->count; i++)
        watch->before[i] = requests[i];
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

static void note_end(struct call *call, const struct request *request, enum operation_kind kind)
{
    call_note(call,
              &(struct envelope){kind, request->envelope.communicator, PEER_NONE, TAG_NONE, 0},
              request->number);
}

static void note_completed(struct call *call, const struct request *request,
                           const MPI_Status *status)
{
    const struct envelope *posted = &request->envelope;
    bool receives = posted->kind == OPERATION_POST_RECEIVE;
    /* The status of any other kind of request is undefined. */
    if ((receives || posted->kind == OPERATION_SEND) && !request->exchanges &&
        was_cancelled(status)) {
        if (envelope_is_sent(posted))
            traffic_add(call->span.track, posted->peer, -1, -posted->bytes);
        note_end(call, request, OPERATION_CANCELLED);
        return;
    }
    if (receives && (!request->exchanges || EXCHANGES_HAVE_STATUS)) {
        struct envelope arrived =
            payload_envelope(OPERATION_RECEIVE, posted->communicator, &request->peers, status);
        call_note(call, &arrived, request->number);
    } else {
        note_end(call, request, OPERATION_DONE);
    }
}

void completion_note(struct call *call, struct watch *watch, int count, const int *indices,
                     const MPI_Status *statuses)
{
    for (int i = 0; i < count && watch->count; i++) {
        int index = indices ? indices[i] : i;
        struct request request;
        if (index >= 0 && index < watch->count && watch->before[index] != pmpi.request_null &&
            requests_end(TABLE_OF_REQUESTS, HANDLE(watch->before[index]), watch->moment, false,
                         &request))
            note_completed(call, &request, &statuses[i]);
    }
    if (watch->allocated)
        free(watch->allocated);
}

void completion_release(struct call *call, struct watch *watch)
{
    for (int i = 0; i < watch->count; i++) {
        struct request request;
        if (watch->before[i] != watch->requests[i] &&
            requests_end(TABLE_OF_REQUESTS, HANDLE(watch->before[i]), watch->moment, true,
                         &request))
            note_end(call, &request, OPERATION_RELEASED);
    }
    free(watch->allocated);
}

void completion_start(struct call *call, int count, const MPI_Request *requests)
{
    for (int i = 0; i < count; i++) {
        struct request request;
        if (requests_start(HANDLE(requests[i]), &request))
            call_note(call, &request.envelope, request.number);
    }
}
