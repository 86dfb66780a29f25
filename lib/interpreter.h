/* What the recorder asks of the interpreter. Each is NULL until one has been attached. */
#ifndef MPYPROF_INTERPRETER_H
#define MPYPROF_INTERPRETER_H

#include "lib/lane.h"

/* What a thread is doing as it first meets the recorder after a pause. */
enum waking { WAKING_WITHOUT_GIL, WAKING_WITH_GIL, WAKING_AT_ENTRY /* of the innermost frame */ };

/* Any thread may call these, for itself and without the GIL. */
struct interpreter {
    /* The line that is running, as a function of the kind FUNCTION_LINE, or 0. */
    uint32_t (*site)(void);
    /* Continues the running calls, outermost first, with regions_continue before each. */
    void (*continue_calls)(struct lane *lane, enum waking waking, int64_t since_ticks);
    void (*follow_pause)(void);
};

extern HIDDEN struct interpreter interpreter;

#endif
