#include "sources/torch/call.h"

#include <unwind.h>

HIDDEN uintptr_t torch_forward(const struct torch_arguments *arguments, void *target);

static THREAD_LOCAL struct torch_call *innermost;

static void finish(bool threw)
{
    struct torch_call *call = innermost;
    innermost = call->outer;
    if (call->end)
        call->end(call, threw);
}

uintptr_t torch_call_forward(struct torch_call *call, void (*end)(struct torch_call *, bool threw))
{
    call->end = end;
    call->outer = innermost;
    innermost = call;
    uintptr_t result = torch_forward(call->arguments, call->target);
    innermost = call;
    finish(false);
    return result;
}

/* The unwinder calls it for torch_forward's frame, while the stack beneath is still whole. */
HIDDEN _Unwind_Reason_Code torch_personality(int version, _Unwind_Action actions)
{
    (void)version;
    if ((actions & _UA_CLEANUP_PHASE) && innermost)
        finish(true);
    return _URC_CONTINUE_UNWIND;
}

struct torch_call *torch_call_innermost(void)
{
    return innermost;
}

bool torch_call_begin_span(struct torch_call *call, uint32_t function)
{
    if (!span_is_allowed(&call->span, CLASS_COMMUNICATION))
        return false;
    uint32_t site = 0;
    if (interpreter.own_site)
        site = interpreter.own_site();
    if (!span_begin(&call->span, CLASS_COMMUNICATION, function, site))
        return false;
    call->span.track->shared->wait_count = 0;
    return true;
}
