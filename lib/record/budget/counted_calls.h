/*
 * This module keeps the calls that are counted and not timed. Their ends are not seen, so they are
 * kept on a stack of their own, above the track's innermost timed call, until Python's frames show
 * that they have ended. While a timed call runs within them they are raised onto the timed stack,
 * which gives it its path. Their own time comes from samples, and the collector takes it from their
 * timed caller's.
 *
 * No step costs time in proportion to the depth of a recursion. Of a stack that is too deep for
 * whole paths only an outline is raised, and the stack is parked in its array until it is lowered.
 */
#pragma once

#include "lib/record/tracks/call_tree.h"

/* This is set once samples are being taken. Without samples, no function is to be counted. */
extern HIDDEN atomic_bool counted_calls_are_sampled;

/* Tells a running call from others. */
ALWAYS_INLINE uint64_t counted_calls_id(uintptr_t frame, uintptr_t code)
{
    return frame + code * HASH_MULTIPLIER;
}

/*
 * Returns how many of the stack's calls go on if the one with this id is the innermost, or 0 if no
 * call has this id.
 */
ALWAYS_INLINE uint32_t counted_calls_depth_of(const struct track *track, uint64_t id)
{
    uint32_t depth = track->counted_depth;
    while (depth && track->counted[depth - 1].id != id)
        depth--;
    return depth;
}

/* The innermost call's node, if `live` of the counted ones go on. */
ALWAYS_INLINE uint32_t counted_calls_node(const struct track *track, uint32_t live)
{
    return live ? track->counted[live - 1].node : track->top->node;
}

ALWAYS_INLINE uint8_t *counted_calls_hint(struct track *track, uint64_t id)
{
    return &track->counted_hints[(uint8_t)(id >> 4)];
}

/*
 * Does as counted_calls_depth_of does, but without a search, whose length the processor would
 * mispredict. It returns 0 if the depth is not known.
 */
ALWAYS_INLINE uint32_t counted_calls_hinted_depth(struct track *track, uint64_t id)
{
    uint32_t depth = *counted_calls_hint(track, id);
    return depth < track->counted_depth && track->counted[depth].id == id ? depth + 1 : 0;
}

ALWAYS_INLINE void counted_calls_push(struct track *track, uint32_t live, uint32_t node,
                                      uint64_t id)
{
    struct counted_call *call = &track->counted[live];
    ((struct spool_node *)spool_at(node))->calls++;
    call->id = id;
    call->node = node;
    call->caller = 0;
    call->first_seen_ticks = 0;
    track->counted_depth = live + 1;
    *counted_calls_hint(track, id) = (uint8_t)live;
}

/* Counts the latest call once more, where a loop makes it again from the same frame. */
ALWAYS_INLINE bool counted_calls_try_again(struct track *track, uint64_t id, uint32_t caller)
{
    if (track->counted_depth <= track->counted_seen)
        return false;
    const struct counted_call *call = &track->counted[track->counted_depth - 1];
    if (call->id != id || call->caller != caller || !caller ||
        call_tree_next_is_for_review(spool_at(call->node)))
        return false;
    ((struct spool_node *)spool_at(call->node))->calls++;
    return true;
}

/*
 * `key` is the function's COUNTED_KEY. Off the usual path, this returns false and has done nothing.
 */
ALWAYS_INLINE bool counted_calls_try_enter(struct track *track, uint32_t live, uint32_t key,
                                           uint64_t id)
{
    if (UNLIKELY(live < track->counted_seen || live == track->counted_capacity))
        return false;
    uint32_t parent = counted_calls_node(track, live);
    for (uint32_t i = call_tree_slot(track, parent, key), offset; LIKELY(offset = track->slots[i]);
         i = (i + 1) & (uint32_t)(UINT64_MAX >> track->slot_shift)) {
        const struct spool_node *node = spool_at(offset);
        if (LIKELY(node->function == key && node->parent == parent)) {
            counted_calls_push(track, live, offset, id);
            return true;
        }
    }
    return false;
}

void counted_calls_enter(struct track *track, uint32_t live, uint32_t key, uint64_t id);

/* Returns false if the stack cannot hold so many calls. */
bool counted_calls_make_room(struct track *track, uint32_t count);
/*
 * Puts calls that began unheard on the stack, above the first `live`, and does not count them. The
 * array holds their ids and functions, up to `count`. Returns the stack's depth.
 */
uint32_t counted_calls_continue(struct track *track, uint32_t live, uint32_t count);

/* All but `live` calls have ended. Those that samples have shown to be long go on the timeline. */
void counted_calls_end(struct track *track, uint32_t live);
/*
 * These two move the live calls to the timed stack, and back once what ran within them has ended.
 */
void counted_calls_raise(struct track *track, uint32_t live, int64_t since_ticks);
void counted_calls_lower(struct track *track);

/*
 * Returns how many of the counted calls are among these frames. The sampler calls it, on any thread
 * or in a signal handler.
 */
uint32_t counted_calls_find(const struct track *track, const struct python_stack *stack);
/*
 * Notes that the first `live` calls were running at `ticks`. It returns the innermost node that has
 * a whole path, or 0.
 */
uint32_t counted_calls_note_seen(struct track *track, uint32_t live, int64_t ticks);
