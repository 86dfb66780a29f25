#include "lib/communication/repeated_calls.h"

#include <stdlib.h>

bool repeated_calls_make_span(struct span *span, uintptr_t frame, int64_t end_ticks)
{
    struct track *track = tracks_own_track;
    if (!track) {
        guard.frames[CLASS_COMMUNICATION] = 0;
        return false;
    }
    *span = (struct span){track, frame, call_tree_depth(track)};
    for (uint32_t depth = span->depth; depth > 0 && track->frames[span->depth].key != frame;
         depth--)
        span->depth = track->frames[depth].key == frame ? depth : span->depth;
    span_stop_at(span, end_ticks);
    return true;
}

static bool make_table(struct track *track)
{
    GUARD_SCOPE();
    size_t size_bytes = sizeof *track->repeated << REPEATED_CALL_BITS;
    void *table = aligned_alloc(_Alignof(struct repeated_call), size_bytes);
    return table && (track->repeated = memset(table, 0, size_bytes));
}

/* Sampling finds a call's path and site in other ways. */
static bool has_plain_path(const struct span *span)
{
    const struct spool_frame *top = span->track->top;
    return span->track == recorder_current_track && top->key == span->frame &&
           ((const struct spool_node *)spool_at(top->node))->parent == top[-1].node &&
           !(top[-1].function & FRAME_COUNTED) && !span_native_site && !interpreter.caller_node;
}

void repeated_calls_remember(const struct span *span, struct asked asked, uint32_t count,
                             struct moved moved)
{
    struct track *track = span->track;
    const struct spool_track *shared = track->shared;
    /* It has one operation for each wait. Once the timeline has ended, those do not matter. */
    uint32_t waits = shared->wait_count;
    if (!waits || !(track->repeats >> 8 * (waits - 1) || spool->gap_ticks) ||
        !has_plain_path(span) || !clock_uses_counter || (!track->repeated && !make_table(track)))
        return;
    const struct spool_wait *last = &shared->waits[waits - 1];
    bool sends = envelope_is_sent(&(struct envelope){last->kind, .peer = last->peer});
    uint32_t traffic = sends ? traffic_row(track, last->peer) : 0;
    if (sends && !traffic)
        return;
    timeline_hold_repeats(track);
    const struct spool_node *node = spool_at(track->top->node);
    *repeated_calls_slot(track, node->function, asked, count) =
        (struct repeated_call){node->function,
                               node->parent,
                               track->top->node,
                               waits,
                               asked,
                               communicators_generation,
                               {shared->waits[0], shared->waits[1]},
                               moved,
                               track->recent_generation,
                               track->repeats,
                               traffic};
}
