/*
 * This module records one MPI call as a span, with its operations. Nothing here depends on the ABI.
 */
#pragma once

#include "lib/communication/operations.h"
#include "lib/communication/requests.h"
#include "pmpi/dispatch.h"

enum call_mode { CALL_BLOCKING, CALL_NONBLOCKING, CALL_PERSISTENT };

struct call {
    enum call_mode mode;
    const void *request; /* where MPI puts the handle, unless the call blocks */
    const void *status;  /* or NULL */
    const struct communicator *on;
    struct communicator described; /* what `on` points to, if it is not a thread's usual one */
    struct span span;
    uint32_t wait_count;
};

/* This is true between MPI_Init and MPI_Finalize, in the process that called them. */
extern HIDDEN atomic_bool call_recording;
extern HIDDEN _Atomic uint32_t call_functions[WRAPPED_COUNT];

ALWAYS_INLINE void call_prepare(struct call *call, const void *request)
{
    span_prepare(&call->span);
    call->request = request;
    call->status = NULL;
    call->on = NULL;
}

COLD uint32_t call_intern_function(enum wrapped wrapped);
/* Adds the native caller to a site, when sampling. */
uint32_t call_native_site(uint32_t site, uintptr_t frame);

/*
 * These two are out of line. Only the most frequent calls are worth inlining call_enter_at and
 * span_end.
 */
bool call_enter(struct call *call, enum wrapped wrapped);
void call_end(struct call *call);

/*
 * Returns the function's number, with its site in the bits above. The number is 0 until the
 * function's first call has been recorded.
 */
ALWAYS_INLINE uint32_t call_function(enum wrapped wrapped, uint32_t site)
{
    return atomic_load_explicit(&call_functions[wrapped], memory_order_relaxed) |
           site << SPOOL_FUNCTION_BITS;
}

ALWAYS_INLINE bool call_enter_at(struct call *call, enum wrapped wrapped, uint32_t site)
{
    uint32_t function = call_function(wrapped, 0);
    if (UNLIKELY(!function))
        function = call_intern_function(wrapped);
    if (UNLIKELY(span_native_site))
        site = call_native_site(site, call->span.frame);
    if (!span_begin(&call->span, CLASS_COMMUNICATION, function, site))
        return false;
    call->span.track->shared->wait_count = call->wait_count = 0;
    return true;
}

/* This wraps a call that is handed the wrapper's frame, and so must not become a tail call. */
ALWAYS_INLINE int call_keep_frame(int result)
{
    __asm__ volatile("");
    return result;
}

/* Whether this thread is within an MPI call, so that any further one is MPI's own. */
ALWAYS_INLINE bool call_is_nested(void)
{
    return guard.frames[CLASS_COMMUNICATION];
}

/* A call that is not wanted is only to be passed on. */
ALWAYS_INLINE bool call_is_wanted(const struct call *call)
{
    return LIKELY(atomic_load_explicit(&call_recording, memory_order_relaxed)) &&
           span_is_allowed(&call->span, CLASS_COMMUNICATION);
}

/* Takes the mode again, so that the compiler knows it in the code that follows. */
ALWAYS_INLINE void call_returned(struct call *call, enum call_mode mode)
{
    span_stop(&call->span);
    call->mode = mode;
}

ALWAYS_INLINE void call_record(struct call *call, const struct envelope *envelope, uint32_t request)
{
    operations_record(&call->span, envelope, request);
}

/* Puts a persistent request's place in the matching order on the timeline. */
void call_note_order(struct call *call, const struct request *request);

/* Follows a new request, and records its operation unless persistent. Returns its number. */
uint32_t call_post(struct call *call, uintptr_t handle, struct envelope envelope, bool exchanges);

/* Measures what a wrapper costs, for the estimate of overhead. */
void call_measure_cost(void);
