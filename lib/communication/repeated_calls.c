#include "lib/communication/repeated_calls.h"

#include <stdlib.h>

bool repeated_calls_make_span(struct span *span, uintptr_t frame, int64_t end_ticks)
{
    struct track *track = tracks_own_track;
    if (!track) {
        guard.frames[CLASS_COMMUNICATION] = 0;
        return false;
    }
    *span = (struct span){.track = track, .frame = frame, .depth = call_tree_depth(track)};
    for (uint32_t depth = span->depth; depth > 0 && track->frames[span->depth].key != frame;
         depth--)
        if (track->frames[depth].key == frame)
            span->depth = depth;
    span_stop_at(span, end_ticks);
    return true;
}

static bool make_table(struct track *track)
{
    GUARD_SCOPE();
    size_t size_bytes = sizeof *track->repeated << REPEATED_CALL_BITS;
    void *table = aligned_alloc(_Alignof(struct repeated_call), size_bytes);
    if (!table)
        return false;
    track->repeated = memset(table, 0, size_bytes);
    return true;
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
    /*
     * A call that can be repeated has one operation for each wait. Once the timeline has ended, its
     * operations do not matter.
     */
    uint32_t waits = shared->wait_count;
    if (!waits)
        return;
    bool has_operations = track->repeats >> 8 * (waits - 1) || spool->gap_ticks;
    if (!has_operations || !has_plain_path(span) || !clock_uses_counter)
        return;
    if (!track->repeated && !make_table(track))
        return;
    const struct spool_wait *last = &shared->waits[waits - 1];
    bool sends = envelope_is_sent(&(struct envelope){.kind = last->kind, .peer = last->peer});
    uint32_t traffic = 0;
    if (sends) {
        traffic = traffic_row(track, last->peer);
        if (!traffic)
            return;
    }
    timeline_hold_repeats(track);
    const struct spool_node *node = spool_at(track->top->node);
    *repeated_calls_slot(track, node->function, asked, count) =
        (struct repeated_call){.function = node->function,
                               .parent = node->parent,
                               .node = track->top->node,
                               .wait_count = waits,
                               .asked = asked,
                               .communicators_generation = communicators_generation,
                               .waits = {shared->waits[0], shared->waits[1]},
                               .moved = moved,
                               .recent_generation = track->recent_generation,
                               .repeats = track->repeats,
                               .traffic = traffic};
}
