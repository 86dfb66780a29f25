/*
 * This module records calls of builtins, extension functions, Cython functions and ufuncs. All its
 * functions need the GIL.
 */
#pragma once

#include "lib/record/recorder.h"
#include "pyhooks/code_names.h"

extern HIDDEN bool c_calls_are_on;

/* Turns the recording of C calls on if the settings ask for it. */
void c_calls_start(void);

/* Keeps the builtins in this table, which are mpyprof's own, out of the trace. */
void c_calls_ignore(const struct py_method *methods, size_t count);

/* A callee is a function's number, with these flags above it. */
enum {
    CALLEE_KNOWN = 1 << SPOOL_FUNCTION_BITS,
    CALLEE_SELECTED = 2 << SPOOL_FUNCTION_BITS,
    CALLEE_BITS = SPOOL_FUNCTION_BITS + 2
};
enum { CALLEE_CACHE_BITS = 12 };

/*
 * Each slot holds a callee, under what tells its callable from any other: a PyMethodDef, or else
 * the object.
 */
extern HIDDEN _Atomic uint64_t c_calls_cache[1 << CALLEE_CACHE_BITS];

/*
 * Returns the callee, whose number is 0 if it is not to be recorded. It keeps any pending
 * exception.
 */
uint32_t c_calls_register(const void *identity, py_object *callable, const void *address);

ALWAYS_INLINE _Atomic uint64_t *c_calls_slot(const void *identity)
{
    return &c_calls_cache[(uintptr_t)identity * HASH_MULTIPLIER >> (64 - CALLEE_CACHE_BITS)];
}

/* An address has 48 bits, and its lowest three are 0. */
ALWAYS_INLINE uint64_t c_calls_tag(const void *identity)
{
    return (uintptr_t)identity << (CALLEE_BITS - 3);
}

ALWAYS_INLINE uint32_t c_calls_callee(const void *identity, py_object *callable,
                                      const void *address)
{
    uint64_t callee =
        atomic_load_explicit(c_calls_slot(identity), memory_order_relaxed) ^ c_calls_tag(identity);
    if (LIKELY(!(callee >> CALLEE_BITS)))
        return (uint32_t)callee;
    return c_calls_register(identity, callable, address);
}

/* Returns NULL unless the callable is a builtin function or method. */
ALWAYS_INLINE struct py_method *c_calls_method(py_object **callable)
{
    if (UNLIKELY(CPYTHON_TYPE(*callable) == py.bound_type))
        *callable = CPYTHON_MEMBER(py_object *, *callable, PY_BOUND_FUNCTION);
    py_object *type = CPYTHON_TYPE(*callable);
    if (type == py.builtin_type || type == py.builtin_with_class_type)
        return CPYTHON_MEMBER(struct py_method *, *callable, PY_BUILTIN_METHOD);
    if (type == py.descriptor_type)
        return CPYTHON_MEMBER(struct py_method *, *callable, PY_DESCRIPTOR_METHOD);
    return NULL;
}

/* Whether calls from `code` are recorded: of any callee, or only of one that was selected. */
enum caller { CALLER_TRACED, CALLER_FILTERED, CALLER_HIDDEN };
enum caller c_calls_caller(py_object *code);

ALWAYS_INLINE void c_calls_enter_callee(uint32_t callee, enum caller caller, const void *key)
{
    if (!(callee & SPOOL_FUNCTION_MASK))
        return;
    if (caller != CALLER_TRACED && !(callee & CALLEE_SELECTED))
        return;
    struct track *track = recorder_track_when(RESUMING_WITH_GIL);
    if (LIKELY(track))
        call_tree_enter(track, callee & SPOOL_FUNCTION_MASK, key);
}

/* Ends the call with that key, if it is running. */
void c_calls_exit_callee(uint32_t callee, const void *key);

ALWAYS_INLINE const void *c_calls_key(py_object *code, py_object *callable)
{
    return (char *)callable + (uintptr_t)code;
}

/*
 * Enters a builtin, as the interpreter reports it. It returns false if no call from `code` will
 * ever be recorded.
 */
ALWAYS_INLINE bool c_calls_enter(py_object *code, py_object *callable)
{
    enum caller caller = CALLER_TRACED;
    if (UNLIKELY(!(uint32_t)code_names_peek(code)))
        caller = c_calls_caller(code);
    if (caller == CALLER_HIDDEN)
        return false;
    const void *key = c_calls_key(code, callable);
    struct py_method *method = c_calls_method(&callable);
    if (method)
        c_calls_enter_callee(c_calls_callee(method, callable, (void *)method->function), caller,
                             key);
    return true;
}

ALWAYS_INLINE void c_calls_exit(py_object *code, py_object *callable)
{
    struct track *track = recorder_current_track;
    const void *key = c_calls_key(code, callable);
    if (LIKELY(track && track->top->key == (uintptr_t)key)) {
        call_tree_exit(track);
    } else if (track) {
        struct py_method *method = c_calls_method(&callable);
        if (method)
            c_calls_exit_callee(c_calls_callee(method, callable, (void *)method->function), key);
    }
}

/* Hooks the callable types that exist by now and whose calls the interpreter does not report. */
void callable_types_search(void);
