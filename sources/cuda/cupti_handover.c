#include "sources/cuda/cupti_handover.h"

#include "lib/loader/loaded_objects.h"
#include "lib/process/guard.h"
#include "sources/cuda/cupti_clock.h"
#include "sources/cuda/cupti_library.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

static void (*before_other_use)(void);

/* A profiler makes one of these calls before any other. None has more than four arguments. */
#define FIRST_CALLS(X) \
    X(Subscribe, pass_on) \
    X(Subscribe_v2, pass_on) \
    X(ActivitySetAttribute, pass_on) \
    X(ActivityEnableHWTrace, pass_on) \
    X(ActivityRegisterTimestampCallback, keep_clock) \
    X(ActivityRegisterCallbacks, register_reader) \
    X(ActivityEnable, enable_kind) \
    X(ActivityEnableAndDump, enable_kind) \
    X(ActivityEnableContext, pass_on_with_clock) \
    X(ActivityRegisterCallbacks_v2, pass_on_with_clock) \
    X(PmSamplingEnable, pass_on_with_clock) \
    X(Finalize, finalize)

typedef int first_call(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define X(name, handler) static first_call *real_##name;
FIRST_CALLS(X)
#undef X

/* Whether a clock goes to CUPTI itself, as it must for times that we cannot convert. */
static atomic_bool cupti_needs_clock;

static int pass_on(first_call *real, const uintptr_t arguments[4])
{
    return real(arguments[0], arguments[1], arguments[2], arguments[3]);
}

static int keep_clock(first_call *real, const uintptr_t arguments[4])
{
    if (cupti_needs_clock || !arguments[0])
        return pass_on(real, arguments);
    cupti_clock_set((cupti_clock *)arguments[0]);
    return CUPTI_IS_WELL;
}

static int register_reader(first_call *real, const uintptr_t arguments[4])
{
    cupti_buffer_return *reader = cupti_clock_wrap_reader((cupti_buffer_return *)arguments[1]);
    return real(arguments[0], (uintptr_t)reader, 0, 0);
}

static int pass_on_with_clock(first_call *real, const uintptr_t arguments[4])
{
    cupti_needs_clock = true;
    cupti_clock *clock = cupti_clock_set(NULL);
    if (clock)
        real_ActivityRegisterTimestampCallback((uintptr_t)clock, 0, 0, 0);
    return pass_on(real, arguments);
}

static int enable_kind(first_call *real, const uintptr_t arguments[4])
{
    if (cupti_clock_knows_kind((int)arguments[0]))
        return pass_on(real, arguments);
    return pass_on_with_clock(real, arguments);
}

/* After this call CUPTI has no trace of our use, and no clock but its own. */
static int finalize(first_call *real, const uintptr_t arguments[4])
{
    int result = pass_on(real, arguments);
    cupti_needs_clock = true;
    cupti_clock_set(NULL);
    return result;
}

#define X(name, handler) \
    static int pass_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) \
    { \
        if (guard.in_recorder) \
            return real_##name(a, b, c, d); \
        before_other_use(); \
        return handler(real_##name, (const uintptr_t[]){a, b, c, d}); \
    }
FIRST_CALLS(X)
#undef X

static const struct watched {
    const char *name;
    first_call **real;
    first_call *stub;
} watched[] = {
#define X(name, handler) {"cupti" #name, &real_##name, pass_##name},
    FIRST_CALLS(X)
#undef X
};

static bool choose_stub(struct import *import, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < COUNT_OF(watched) && strncmp(import->name, "cupti", 5) == 0; i++) {
        if (strcmp(import->name, watched[i].name) == 0) {
            import->address = (void *)watched[i].stub;
            return *watched[i].real;
        }
    }
    return false;
}

static void bind_object(struct link_map *object, void *unused)
{
    loaded_objects_rebind(object, choose_stub, unused);
}

void cupti_handover_watch(void (*give_up)(void))
{
    before_other_use = give_up;
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        if ((*watched[i].real = (first_call *)cupti_library_find(watched[i].name)))
            loaded_objects_redirect((void *)*watched[i].real, (void *)watched[i].stub);
    loaded_objects_each(bind_object, NULL);
    dlerror();
}
