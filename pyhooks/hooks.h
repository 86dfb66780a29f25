/* The ways of hearing about Python's calls. Each needs the GIL and may leave an error set. */
#ifndef MPYPROF_HOOKS_H
#define MPYPROF_HOOKS_H

#include "lib/recorder.h"
#include "pyhooks/code_names.h"

/* 3.12 and later, known or not: it needs nothing but public functions. */
bool monitoring_hook_install(void);
/* 3.9 to 3.11. */
bool frame_hook_install(void);
/* The slow way, for one thread whose frame hook another tool has taken. */
bool profile_hook_install(void *thread);
bool gc_hook_install(void);

/* With a code object as the key. */
ALWAYS_INLINE void hooks_enter(py_object *code)
{
    struct lane *lane = recorder_lane();
    if (UNLIKELY(!lane))
        return;
    uint32_t function = code_names_known(code);
    call_tree_enter(lane, LIKELY(function) ? function : code_names_learn(code, NULL), code);
}

/* Exits come unbalanced when recording began mid-stack, and when greenlets switch. */
ALWAYS_INLINE void hooks_exit(py_object *code)
{
    struct lane *lane = recorder_current_lane;
    if (UNLIKELY(!lane))
        return;
    if (LIKELY(lane->top->key == (uintptr_t)code))
        call_tree_exit(lane);
    else
        call_tree_unwind_to(lane, code_names_known(code));
}

#endif
