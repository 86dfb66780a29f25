/*
 * This module helps to find the running Python calls whose start no hook has heard, because they
 * are switched off. They are found among the thread's frames, above the frame of the innermost call
 * on the track's timed stack: by the thread itself when a timed call begins, and by the sampler,
 * which gives them their time.
 */
#pragma once

#include "lib/record/budget/counted_calls.h"

enum function_state { FUNCTION_IS_TIMED, FUNCTION_IS_COUNTED, FUNCTION_IS_OFF };

/* This holds each function's state. Only the hooks write it. */
extern HIDDEN _Atomic uint8_t unseen_calls_states[SPOOL_MAX_FUNCTIONS];

/*
 * Copies the innermost calls of a timed stack that may have Python frames. It is safe in a signal
 * handler.
 */
ALWAYS_INLINE void unseen_calls_find_timed(const struct spool_frame *frames, uint32_t depth,
                                           struct timed_calls *timed)
{
    timed->count = 0;
    for (; depth && timed->count < COUNT_OF(timed->calls); depth--)
        if (!(frames[depth].function & (FRAME_SPAN | FRAME_OUTLIVES_CALLER)))
            timed->calls[timed->count++] =
                (struct timed_call){frames[depth].key, frames[depth].function};
}

/*
 * Whether one of the timed calls runs in this frame. A timed call's key is its frame, its code or
 * 0.
 */
ALWAYS_INLINE bool unseen_calls_is_timed(const struct timed_calls *timed, uintptr_t frame,
                                         uintptr_t code, uint32_t function)
{
    for (const struct timed_call *call = timed->calls; call < timed->calls + timed->count; call++) {
        if (call->function & FRAME_COUNTED) {
            if (call->key == counted_calls_id(frame, code))
                return true;
        } else if (call->key == frame || call->key == code ||
                   (!call->key && (call->function & SPOOL_FUNCTION_MASK) == function)) {
            return true;
        }
    }
    return false;
}
