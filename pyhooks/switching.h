/*
 * This module keeps the cost of Python's hook within the budget. While the hook costs more than its
 * share, the functions that are called most are first only counted, and then switched off. Their
 * calls are from then on heard in windows alone (lib/record/budget/windows.h). These functions need
 * the GIL, unless stated.
 */
#pragma once

#include "lib/record/budget/unseen_calls.h"
#include "lib/record/budget/windows.h"
#include "pyhooks/counting.h"
#include "pyhooks/unseen_frames.h"

/* What differs between the hooks. */
struct switching_hook {
    bool (*may_switch_off)(void);
    void (*open_window)(void);  /* on the sampler's thread, while the interpreter lives */
    void (*close_window)(void); /* may be NULL */
    void (*hear_all)(void);     /* after all functions have been switched on again */
    /* From 3.12 on: ends this thread's calls, and continues them as their code now asks. */
    void (*rebuild_stack)(void);
};

/* This is called once a hook is installed. */
void switching_start(const struct switching_hook *hook);
/* Switches all functions on again. */
void switching_undo(void);
/* This is called in the child of a fork, which starts with exact counts. */
void switching_leave_parent(void);

/* Does as windows_calibrate does, where `run` calls `code`. */
void switching_calibrate(py_object *code, void (*run)(void *), void *argument, int calls,
                         int64_t plain_ticks);

ALWAYS_INLINE bool switching_is_off(uint32_t function)
{
    return atomic_load_explicit(&unseen_calls_states[function & SPOOL_FUNCTION_MASK],
                                memory_order_relaxed) == FUNCTION_IS_OFF;
}

/*
 * Whether the code's events are to be passed over, from 3.12 on. Several code objects may be one
 * function, and each has its own timed calls.
 */
ALWAYS_INLINE bool switching_silences(py_object *code)
{
    uint32_t info = (uint32_t)(code_names_peek(code) >> 32);
    return (info & CODE_COUNTED_ALONE) && switching_is_off(info);
}

/*
 * These enter calls while call_tree_lacks_calls is set. `caller` is the frame that makes the call.
 * The first is for a call that is always heard, and the second for one heard in a window.
 */
void switching_enter_counted(struct track *track, py_object *code, uint32_t function, void *frame,
                             void *caller);
void switching_enter_watched(struct track *track, py_object *code, uint32_t function, void *frame,
                             void *caller);
/* Returns false if the call is not recorded. From 3.12 on, the call's key is its code. */
bool switching_enter_timed(struct track *track, uint32_t function, const void *key, void *caller);
