/*
 * This module measures how far the replay of the unchanged run is from the run. The scenarios'
 * clocks are kept as leads over the measured time, and so would hide any such fault. So this module
 * looks for such faults by other means.
 */
#pragma once

#include "analysis/replay/context.h"

/* Completes the replay's `fidelity`. This is collective, and comes once all ranks have ended. */
void fidelity_finish(struct replay_context *context);

/* Call this as a call is left, once its dependencies have their other sides. */
static inline void fidelity_note_call(struct replay_context *context, struct location *location)
{
    const struct event *call = &location->cursor.call;
    struct replay_counts *counts = &context->replay->counts;
    /* MPI_Finalize lies outside the runtime, and need not wait for the other ranks. */
    if (call->end_ns - *location->cursor.shift_ns <= location->cursor.clocks.from_ns ||
        call->start_ns - *location->cursor.shift_ns >= location->cursor.clocks.until_ns)
        return;
    bool is_explained = true;
    FOR_EACH (dep, location->dependencies) {
        /* A broadcast of nothing need not wait for its root. */
        if (!dep->is_required || (dep->kind == WAIT_LATE_BROADCAST && !location->bytes))
            continue;
        counts->required++;
        counts->required_not_seen += !dep->other;
        is_explained &= dep->other != NULL;
    }
    location->in_calls_ns += call->end_ns - call->start_ns;
    if (!is_explained)
        location->unexplained_ns += call->end_ns - call->start_ns;
}
