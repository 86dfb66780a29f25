#include "analysis/ledger/classes.h"

const char *ledger_class_name(enum ledger_class time_class)
{
    static const char *const names[LEDGER_CLASS_COUNT] = {
        [LEDGER_INTERPRETER] = "interpreter",
        [LEDGER_NATIVE] = "native",
        [LEDGER_KERNEL] = "kernel",
        [LEDGER_COMPUTING] = "computing",
        [LEDGER_COMMUNICATION] = "communication",
        [LEDGER_IO] = "io",
        [LEDGER_DEVICE_WAIT] = "device_wait",
        [LEDGER_GIL] = "gil",
        [LEDGER_BLOCKED] = "blocked",
        [LEDGER_ASLEEP] = "asleep",
        [LEDGER_IDLE] = "idle",
        [LEDGER_UNSAMPLED] = "unsampled",
    };
    return names[time_class];
}

enum ledger_class ledger_class_of_call(const struct function_profile *function)
{
    if (function_communicates(function))
        return LEDGER_COMMUNICATION;
    if (function->time_class == CLASS_IO)
        return LEDGER_IO;
    if (function->time_class == CLASS_DEVICE_WAIT)
        return LEDGER_DEVICE_WAIT;
    if (function->kind == FUNCTION_GIL)
        return LEDGER_GIL;
    if (function->traits & TRAIT_INTERCEPTED)
        return LEDGER_NATIVE;
    if (!function->estimated || strcmp(function->name, UNSAMPLED_NAME) == 0)
        return LEDGER_UNSAMPLED;
    if (strcmp(function->name, BLOCKED_NAME) == 0)
        return LEDGER_BLOCKED;
    if (function->kind == FUNCTION_NATIVE)
        return LEDGER_NATIVE;
    return LEDGER_INTERPRETER;
}

enum ledger_class ledger_class_of_sample(const struct line_samples *samples,
                                         const struct line_sample *sample)
{
    if (sample->state == SAMPLE_COMMUNICATING)
        return LEDGER_COMMUNICATION;
    if (sample->state == SAMPLE_AWAITING_GIL)
        return LEDGER_GIL;
    if (sample->native && (sample->native->traits & TRAIT_ON_DEVICE))
        return LEDGER_DEVICE_WAIT;
    if (sample->node >= 0) {
        const struct function_profile *call = samples->nodes.items[sample->node].function;
        if (call->traits & TRAIT_INTERCEPTED)
            return ledger_class_of_call(call);
    }
    bool is_awaited = sample->on_main_thread || sample->holds_gil;
    if (sample->state == SAMPLE_BLOCKED)
        return is_awaited ? LEDGER_BLOCKED : LEDGER_IDLE;
    if (sample->state == SAMPLE_ASLEEP)
        return is_awaited ? LEDGER_ASLEEP : LEDGER_IDLE;
    if (sample->state == SAMPLE_IN_KERNEL)
        return LEDGER_KERNEL;
    if (!sample->samples)
        return LEDGER_COMPUTING;
    if (sample->native)
        return LEDGER_NATIVE;
    /*
     * The sampler names no function of the interpreter. It also names none where it had to read the
     * thread from outside, and then it has not probed the core either.
     */
    if (sample->probe_ns > 0)
        return LEDGER_INTERPRETER;
    return LEDGER_COMPUTING;
}
