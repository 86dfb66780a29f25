#include "pmpi/call.h"

#include "lib/record/names/functions.h"

enum { CALIBRATION_CALLS = 100 };

atomic_bool call_recording;
_Atomic uint32_t call_functions[WRAPPED_COUNT];

uint32_t call_intern_function(enum wrapped wrapped)
{
    uint32_t function = functions_intern(FUNCTION_MPI, dispatch_names[wrapped], "", 0, "");
    call_functions[wrapped] = function;
    return function;
}

uint32_t call_native_site(uint32_t site, uintptr_t frame)
{
    /* A frame begins with its caller's frame pointer, and then the return address. */
    uintptr_t caller = dispatch_fortran_caller;
    if (!caller)
        caller = ((const uintptr_t *)frame)[1];
    dispatch_fortran_caller = 0;
    return span_native_site(site, caller);
}

bool call_enter(struct call *call, enum wrapped wrapped)
{
    return call_enter_at(call, wrapped, span_site());
}

void call_end(struct call *call)
{
    span_end(&call->span, CLASS_COMMUNICATION);
}

void call_note_order(struct call *call, const struct request *request)
{
    span_note(&call->span,
              &(struct envelope){.kind = OPERATION_INIT_ORDER,
                                 .communicator = request->envelope.communicator,
                                 .peer = PEER_NONE,
                                 .tag = request->init_order,
                                 .bytes = request->starts},
              0);
}

uint32_t call_post(struct call *call, uintptr_t handle, struct envelope envelope, bool exchanges)
{
    struct request request = {.envelope = envelope,
                              .peers = call->on->peers,
                              .number = 0,
                              .persistent = call->mode == CALL_PERSISTENT,
                              .exchanges = exchanges};
    if (request.persistent && operation_is(envelope.kind, TRAIT_COLLECTIVE)) {
        request.envelope.tag = request.init_order = requests_next_in_order(&(struct envelope){
            .kind = OPERATION_INIT_ORDER, .communicator = envelope.communicator});
        call_note_order(call, &request);
    }
    uint32_t number = requests_add(TABLE_OF_REQUESTS, handle, &request);
    /* How much a read gets shows only at its end. */
    if (envelope.kind == OPERATION_READ)
        envelope.bytes = 0;
    if (!request.persistent)
        call_record(call, &envelope, number);
    return number;
}

static void calibrate(void *unused)
{
    (void)unused;
    for (int i = 0; i < CALIBRATION_CALLS; i++) {
        struct call call;
        call_prepare(&call, NULL);
        if (!call_enter(&call, WRAPPED_MPI_Send))
            return;
        call_returned(&call, CALL_BLOCKING);
        call_record(&call, &(struct envelope){.kind = OPERATION_SEND}, 0);
        call_end(&call);
    }
}

void call_measure_cost(void)
{
    int64_t ticks = recorder_calibrate(calibrate, NULL);
    if (ticks)
        spool->mpi_call_cost_ticks = (double)ticks / CALIBRATION_CALLS;
}
