/* One MPI call on its way through a wrapper, whatever the ABI. */
#ifndef MPYPROF_CALL_H
#define MPYPROF_CALL_H

#include "lib/feed.h"
#include "lib/recorder.h"
#include "lib/settings.h"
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
    uintptr_t frame;
    uint32_t depth, wait_count;
    int64_t end_ticks;
    int64_t bytes;
    bool found_nothing;
    int saved_errno;
};

/* Between MPI_Init and MPI_Finalize, in the process that called them. */
extern HIDDEN atomic_bool call_recording;
/*
 * Calls that MPI makes for the program, as MPI-IO does, are not the program's. This is the frame of
 * the wrapper under way, or 0; a flag would stay set after an exception or a longjmp through it.
 */
extern HIDDEN THREAD_LOCAL uintptr_t call_under_way;
extern HIDDEN _Atomic uint32_t call_functions[WRAPPED_COUNT];

ALWAYS_INLINE void call_prepare(struct call *call, const void *request)
{
    call->frame = (uintptr_t)__builtin_frame_address(0);
    call->request = request;
    call->status = NULL;
    call->on = NULL;
    call->bytes = 0;
    call->found_nothing = false;
}

COLD uint32_t call_learn_function(enum wrapped wrapped);
/* For a thread without a current lane. Requests and communicators are followed through a pause. */
struct lane *call_find_lane(void);

/* Also finds the native caller and, where no hook has, the Python ones. */
bool call_enter_sampled(struct lane *lane, uint32_t function, uint32_t site, uintptr_t frame);

/* Entering and ending come in two forms: only the most frequent calls are worth a copy each. */
bool call_enter(struct call *call, enum wrapped wrapped);
void call_end(struct call *call);

ALWAYS_INLINE bool call_enter_inline(struct call *call, enum wrapped wrapped)
{
    call->lane = recorder_current_lane;
    if (UNLIKELY(!call->lane) && !(call->lane = call_find_lane()))
        return false;
    uint32_t function = atomic_load_explicit(&call_functions[wrapped], memory_order_relaxed);
    if (UNLIKELY(!function))
        function = call_learn_function(wrapped);
    uint32_t site = interpreter.site ? interpreter.site() : 0;
    if (UNLIKELY(settings.mode & MODE_SAMPLE)
            ? !call_enter_sampled(call->lane, function, site, call->frame)
            : UNLIKELY(!call_tree_enter(call->lane, function | site << SPOOL_FUNCTION_BITS,
                                        &call_tree_mpi_key)))
        return false;
    call->depth = call_tree_depth(call->lane);
    call->lane->shared->wait_count = call->wait_count = 0;
    call_under_way = call->frame;
    return true;
}

/*
 * True if the call under way cannot be, since it lies no further out on the stack than this.
 * Not COLD: GCC 12 would then take all that follows it for cold, and compile it for size.
 */
bool call_drop_abandoned(uintptr_t frame);

/* If not, the call is only to be passed on. */
ALWAYS_INLINE bool call_is_wanted(const struct call *call)
{
    return LIKELY(atomic_load_explicit(&call_recording, memory_order_relaxed)) &&
           (LIKELY(!call_under_way) || call_drop_abandoned(call->frame));
}

/* Takes the mode again, so that the compiler knows it in the code that follows. */
ALWAYS_INLINE void call_returned(struct call *call, enum call_mode mode)
{
    call->end_ticks = clock_ticks();
    /* Python callbacks within the call may have left frames behind. */
    if (UNLIKELY(call_tree_depth(call->lane) > call->depth)) {
        call_tree_unwind(call->lane, call->depth);
        call->end_ticks = clock_ticks();
    }
    call->saved_errno = *call->lane->errno_address;
    call->mode = mode;
}

ALWAYS_INLINE void call_end_inline(struct call *call)
{
    struct lane *lane = call->lane;
    /* A callback may also have forked, or switched greenlets past this call. */
    if (LIKELY((LIKELY(lane == lanes_own_lane) || lanes_is_mine(lane)) &&
               lane->top->key == (uintptr_t)&call_tree_mpi_key)) {
        ((struct spool_node *)spool_at(lane->top->node))->bytes += call->bytes;
        lane->shared->mpi_ticks += call->end_ticks - lane->top->start_ticks;
        const struct spool_frame *frame = call_tree_pop(lane, call->end_ticks);
        if (call->found_nothing)
            timeline_add_poll(lane, frame->node, frame->start_ticks, call->end_ticks);
        else
            timeline_add_call(lane, RECORD_CALL, frame->node, frame->start_ticks, call->end_ticks);
    }
    call_under_way = 0;
    *lane->errno_address = call->saved_errno;
}

ALWAYS_INLINE bool envelope_is_sent(const struct envelope *envelope)
{
    return (envelope->kind == OPERATION_SEND || envelope->kind == OPERATION_PARTITIONED_SEND) &&
           envelope->peer >= 0;
}

/* Tells the program's monitors, and keeps count of what is not recorded. */
COLD void call_feed(struct lane *lane, int64_t end_ticks, struct envelope envelope,
                    uint32_t request);

/* Puts an operation on the timeline and into the totals. */
ALWAYS_INLINE void call_note(struct call *call, const struct envelope *envelope, uint32_t request)
{
    if (envelope_is_sent(envelope))
        traffic_add(call->lane, envelope->peer, 1, envelope->bytes);
    if (envelope->kind != OPERATION_PROBE && envelope->kind != OPERATION_POST_RECEIVE)
        call->bytes += envelope->bytes;
    if (UNLIKELY(feed_wants(FEED_COMMUNICATION | FEED_SKIPPING) || call->lane != lanes_own_lane))
        call_feed(call->lane, call->end_ticks, *envelope, request);
    timeline_add_operation(call->lane, envelope, request);
}

/* Follows a new request, and notes its operation unless it is persistent. Returns its number. */
uint32_t call_post(struct call *call, uintptr_t handle, struct envelope envelope, bool exchanges);

/* Measures what a wrapper costs, for the estimate of overhead. */
void call_measure_cost(void);

#endif
