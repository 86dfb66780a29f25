/* One MPI call on its way through a wrapper, whatever the ABI. */
#ifndef MPYPROF_CALL_H
#define MPYPROF_CALL_H

#include "lib/recorder.h"
#include "lib/traffic.h"
#include "pmpi/dispatch.h"
#include "pmpi/requests.h"

#include <errno.h>

enum call_mode { CALL_BLOCKING, CALL_NONBLOCKING, CALL_PERSISTENT };

struct call {
    enum call_mode mode;
    const void *request; /* where MPI puts the handle, unless the call blocks */
    const void *status;  /* or NULL */
    const struct communicator *on;
    struct communicator described; /* what `on` points to, if it is not a thread's usual one */
    struct lane *lane;
    uint32_t depth;
    int64_t end_ticks;
    int64_t bytes;
    bool found_nothing;
    int saved_errno;
};

/* Between MPI_Init and MPI_Finalize, in the process that called them. */
extern HIDDEN atomic_bool call_recording;
/* Calls that MPI makes for the program, as MPI-IO does, are not the program's. */
extern HIDDEN THREAD_LOCAL bool call_is_under_way;

ALWAYS_INLINE void call_prepare(struct call *call, enum call_mode mode, const void *request)
{
    call->mode = mode;
    call->request = request;
    call->status = NULL;
    call->on = NULL;
    call->bytes = 0;
    call->found_nothing = false;
}

bool call_enter(struct call *call, enum wrapped wrapped);

/* False if the call is only to be passed on. */
ALWAYS_INLINE bool call_begin(struct call *call, enum wrapped wrapped)
{
    return LIKELY(atomic_load_explicit(&call_recording, memory_order_relaxed) && !call_is_under_way) &&
           call_enter(call, wrapped);
}

ALWAYS_INLINE void call_returned(struct call *call)
{
    /* Python callbacks within the call may have left frames behind. */
    if (UNLIKELY(call_tree_depth(call->lane) > call->depth))
        call_tree_unwind(call->lane, call->depth);
    call->end_ticks = clock_ticks();
    call->saved_errno = errno;
}

void call_end(struct call *call);

ALWAYS_INLINE bool envelope_is_sent(const struct envelope *envelope)
{
    return (envelope->kind == OPERATION_SEND || envelope->kind == OPERATION_PARTITIONED_SEND) && envelope->peer >= 0;
}

/* Puts an operation on the timeline and into the totals. */
void call_note(struct call *call, const struct envelope *envelope, uint32_t request);

/* Measures what a wrapper costs, for the estimate of overhead. */
void call_measure_cost(void);

#endif
