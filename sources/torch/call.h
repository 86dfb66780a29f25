/*
 * This module describes and forwards one intercepted call of a C++ function in libtorch, all of
 * whose arguments fit in a word.
 */
#pragma once

#include "lib/record/span.h"

enum { TORCH_STUBS = 64, TORCH_STUB_BYTES = 16, TORCH_ARGUMENT_WORDS = 7 };

/* stubs.S lays the arguments out in this way. */
struct torch_arguments {
    uintptr_t words[TORCH_ARGUMENT_WORDS];
    void **result; /* AArch64 passes the place for a returned object apart, and x86-64 first */
};

struct torch_call;
typedef uintptr_t torch_handler(struct torch_call *call);

/* A row of a table of functions to intercept. A mangled name also fixes the parameters. */
struct torch_hook {
    const char *symbol;
    torch_handler *handler;
    const char *needed_as; /* its plain name, if the table's other rows depend on it */
    const void *detail;    /* the handler's own */
};

struct torch_call {
    const struct torch_hook *hook;
    const struct torch_arguments *arguments;
    void *target;
    struct span span;
    void *state; /* the handler's own */

    void (*end)(struct torch_call *call, bool threw);
    struct torch_call *outer;
};

/* Makes the real call, and then calls `end`, unless NULL, even if an exception passes through. */
uintptr_t torch_call_forward(struct torch_call *call, void (*end)(struct torch_call *, bool threw));
/* The call that this thread is forwarding, or NULL. */
struct torch_call *torch_call_innermost(void);

/*
 * Begins the call's span, at the program's own line. It returns false if the call is not to be
 * recorded.
 */
bool torch_call_begin_span(struct torch_call *call, uint32_t function);

/* Argument 0 is `this`. */
static inline void *torch_argument(const struct torch_call *call, int index)
{
    return (void *)call->arguments->words[index];
}

/* These two are for a method that returns an object. */
#if defined(__x86_64__)
static inline void *torch_method_argument(const struct torch_call *call, int index)
{
    return torch_argument(call, index + 1);
}

static inline void *torch_method_result(const struct torch_call *call)
{
    return *(void **)torch_argument(call, 0);
}
#else
static inline void *torch_method_argument(const struct torch_call *call, int index)
{
    return torch_argument(call, index);
}

static inline void *torch_method_result(const struct torch_call *call)
{
    return *call->arguments->result;
}
#endif

/* libstdc++'s vector; its string begins with a pointer to the text. */
struct torch_vector {
    const char *begin;
    const char *end;
    const char *capacity;
};

static inline const char *torch_string(const void *string)
{
    return *(const char *const *)string;
}
