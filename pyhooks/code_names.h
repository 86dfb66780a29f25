/*
 * This module maps a code object to its function's number and to how it is recorded. Both are kept
 * in the code object itself, since its address will be reused. Names are copied when it is first
 * seen.
 */
#pragma once

#include "format/spool_format.h"
#include "pyhooks/cpython.h"

/* A code object's info is its function's number, with these flags above it. */
enum code_flag {
    CODE_REGISTERED = 1 << SPOOL_FUNCTION_BITS,
    CODE_FILTERED = 2 << SPOOL_FUNCTION_BITS,
    CODE_REGION = 4 << SPOOL_FUNCTION_BITS,
    CODE_LINES = 8 << SPOOL_FUNCTION_BITS,
    CODE_OURS = 16 << SPOOL_FUNCTION_BITS, /* filtered, and so are the C calls that it makes */
    CODE_HAS_LOCALS = 32 << SPOOL_FUNCTION_BITS,   /* code_names.c's own */
    CODE_COMPILED = 64 << SPOOL_FUNCTION_BITS,     /* stands for an extension's function */
    CODE_MAIN = 128 << SPOOL_FUNCTION_BITS,        /* the interpreter exits after it */
    CODE_OPENS_RANGE = 256 << SPOOL_FUNCTION_BITS, /* the two methods of torch's record_function */
    CODE_CLOSES_RANGE = 512 << SPOOL_FUNCTION_BITS,
    CODE_COUNTED = 1024 << SPOOL_FUNCTION_BITS,
    CODE_COUNTED_ALONE = 2048 << SPOOL_FUNCTION_BITS, /* its last timed call has ended */
};

#define CODE_CALIBRATION_MODULE "mpyprof calibration"

extern HIDDEN ssize_t code_names_index;
/* A hook sets this if it has to be told which code is to be timed by line. */
extern HIDDEN void (*code_names_add_lines)(py_object *code);

/* A hook sets this if it has to be told of the first code whose calls must all be heard. */
extern HIDDEN void (*code_names_on_mark)(void);

/* Claims a slot in this interpreter's code objects. These three need the GIL. */
bool code_names_start(void);
/* Returns the info. Keeps any pending exception. `globals` may be NULL for the running frame's. */
uint32_t code_names_register(py_object *code, py_object *globals);
/* Registers code that an extension reports as running, and that has no frame. */
void code_names_register_compiled(py_object *code);
/* Whether code that first ran while the hook was removed, and so has no info, is to be shown. */
bool code_names_shows_unregistered(void);
/* Adds a flag to code that has been registered. */
void code_names_add(py_object *code, enum code_flag flag);

/*
 * Registers a function's copied code with the `original`'s marks and `mark`, as `name` unless that
 * is None.
 */
void code_names_mark(py_object *function, py_object *original, enum code_flag mark,
                     py_object *name);

/*
 * The slot's high half is the info. Its low half is the number again, if no mark or filter applies,
 * and for counted code its COUNTED_KEY.
 * This form calls nothing, and gives 0 on an unknown version.
 */
ALWAYS_INLINE uint64_t code_names_peek(py_object *code)
{
    const struct py_code_extra *extra = NULL;
    if (LIKELY(py.layout.code_extra))
        extra = CPYTHON_FIELD(struct py_code_extra *, code, py.layout.code_extra);
    if (LIKELY(extra && code_names_index < extra->size))
        return (uintptr_t)extra->values[code_names_index];
    return 0;
}

ALWAYS_INLINE bool code_names_counts(uint32_t low_half)
{
    return low_half >> SPOOL_FUNCTION_BITS;
}

ALWAYS_INLINE uint64_t code_names_slot(py_object *code)
{
    if (LIKELY(py.layout.code_extra))
        return code_names_peek(code);
    void *value = NULL;
    py._PyCode_GetExtra(code, code_names_index, &value);
    return (uintptr_t)value;
}

/* Returns the info, or 0 for code that has not been registered. */
ALWAYS_INLINE uint32_t code_names_known(py_object *code)
{
    uint32_t info = (uint32_t)(code_names_slot(code) >> 32);
    return info & CODE_REGISTERED ? info : 0;
}

ALWAYS_INLINE uint32_t code_names_info(py_object *code, py_object *globals)
{
    uint32_t info = code_names_known(code);
    if (LIKELY(info))
        return info;
    return code_names_register(code, globals);
}
