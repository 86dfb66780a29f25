#include "pmpi/call.h"

#include "lib/functions.h"

enum { REHEARSED_CALLS = 100 };

atomic_bool call_recording;
THREAD_LOCAL bool call_is_under_way;
static _Atomic uint32_t call_functions[WRAPPED_COUNT];

static COLD uint32_t call_learn_function(enum wrapped wrapped)
{
    return call_functions[wrapped] = functions_intern(FUNCTION_MPI, dispatch_names[wrapped], "", 0, "");
}

bool call_enter(struct call *call, enum wrapped wrapped)
{
    call->lane = recorder_lane();
    if (UNLIKELY(!call->lane))
        return false;
    uint32_t function = atomic_load_explicit(&call_functions[wrapped], memory_order_relaxed);
    if (UNLIKELY(!call_tree_enter(call->lane, LIKELY(function) ? function : call_learn_function(wrapped), NULL)))
        return false;
    call->depth = call_tree_depth(call->lane);
    call_is_under_way = true;
    return true;
}

void call_end(struct call *call)
{
    struct lane *lane = call->lane;
    /* A callback may also have forked, or switched greenlets past this call. */
    if (LIKELY(lane == recorder_current_lane && call_tree_depth(lane) == call->depth)) {
        ((struct spool_node *)spool_at(lane->top->node))->bytes += call->bytes;
        lane->shared->mpi_ticks += call->end_ticks - lane->top->start_ticks;
        const struct spool_frame *frame = call_tree_pop(lane, call->end_ticks);
        if (call->found_nothing)
            timeline_add_poll(lane, frame->node, frame->start_ticks, call->end_ticks);
        else
            timeline_add_call(lane, RECORD_CALL, frame->node, frame->start_ticks, call->end_ticks);
    }
    call_is_under_way = false;
    errno = call->saved_errno;
}

void call_note(struct call *call, const struct envelope *envelope, uint32_t request)
{
    if (envelope_is_sent(envelope))
        traffic_add(call->lane, envelope->peer, 1, envelope->bytes);
    if (envelope->kind != OPERATION_PROBE && envelope->kind != OPERATION_POST_RECEIVE)
        call->bytes += envelope->bytes;
    timeline_add_operation(call->lane, envelope, request);
}

static void rehearse(void *unused)
{
    (void)unused;
    for (int i = 0; i < REHEARSED_CALLS; i++) {
        struct call call;
        call_prepare(&call, CALL_BLOCKING, NULL);
        if (!call_enter(&call, WRAPPED_MPI_Send))
            return;
        call_returned(&call);
        call_note(&call, &(struct envelope){.kind = OPERATION_SEND}, 0);
        call_end(&call);
    }
}

void call_measure_cost(void)
{
    int64_t ticks = recorder_rehearse(rehearse, NULL);
    if (ticks)
        spool->mpi_call_cost_ticks = (double)ticks / REHEARSED_CALLS;
}
