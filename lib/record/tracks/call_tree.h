/*
 * This module keeps a track's calling-context tree and its stack of running calls. Entering a known
 * path and leaving take no lock, allocation or system call. All functions keep errno.
 */
#pragma once

#include "lib/process/clock.h"
#include "lib/record/interpreter.h"
#include "lib/record/tracks/counters.h"
#include "lib/record/tracks/path_budget.h"
#include "lib/record/tracks/timeline.h"

enum {
    CALL_TREE_MAX_DEPTH = 1 << 20, /* deeper calls are lost */
    CALL_TREE_STAYS_TIMED = 8,     /* slow calls, after which a function is never only counted */
    CALL_TREE_OPENS_REGIONS = 9,   /* as CALL_TREE_STAYS_TIMED, but whatever the budget */
    CALL_TREE_REVIEW_CALLS = 128,  /* after so many on a path, one goes off the hot path */
};

/* No site has the highest number, so these keys never meet a node of timed calls. */
#define COUNTED_KEY(function) ((function) | (uint32_t)SPOOL_FUNCTION_MASK << SPOOL_FUNCTION_BITS)

/*
 * This counts each function's long calls on paths that are slow. A function that leads outside
 * Python gets the highest count.
 */
extern HIDDEN _Atomic uint8_t call_tree_slow_calls[SPOOL_MAX_FUNCTIONS];

/*
 * This is set once Python calls may begin unheard (unseen_calls.h), so that no stack tells the
 * caller.
 */
extern HIDDEN atomic_bool call_tree_lacks_calls;

bool call_tree_open_track(struct track *track);
/* Finds or makes the node, and room for a frame. It returns 0 if the call cannot be recorded. */
uint32_t call_tree_prepare(struct track *track, uint32_t function);
/*
 * Finds or makes a node under `parent`, for calls that are not on the stack. It returns 0 past the
 * limits.
 */
uint32_t call_tree_descend(struct track *track, uint32_t parent, uint32_t function, uint32_t flags);
/*
 * Finds or makes a node under `parent` for counted calls. Past the limits, it returns a folded
 * node.
 */
uint32_t call_tree_find_counted(struct track *track, uint32_t parent, uint32_t key, bool recurses);
/*
 * Finds a node, and makes none. Any thread may call, but a thread other than the track's own may
 * miss a node.
 */
uint32_t call_tree_find_known(const struct track *track, uint32_t parent, uint32_t function);
/*
 * Enters a call under this thread's Python frames, where no hook has put those frames on the stack.
 */
bool call_tree_enter_from_python(struct track *track, uint32_t function, const void *key,
                                 uint32_t flags);
/* Adds a call that has just ended, and that made no recorded call. Returns its node, or 0. */
uint32_t call_tree_add_ended(struct track *track, uint32_t function, int64_t start_ticks,
                             int64_t end_ticks);

/* The innermost running call of `function`, or NULL. */
struct spool_frame *call_tree_find(const struct track *track, uint32_t function);
/* Ends `frame`, unless NULL, and the calls within it. Regions within it continue outside it. */
void call_tree_end(struct track *track, struct spool_frame *frame);
/* Ends this call alone: those within it go on outside it. */
void call_tree_remove(struct track *track, struct spool_frame *frame);
/* Puts a call that is already counted, or is not to be, on the stack. `flags` are the frame's. */
bool call_tree_continue(struct track *track, uint32_t function, const void *key, uint32_t flags,
                        int64_t since_ticks);
bool call_tree_continue_node(struct track *track, uint32_t node, const void *key, uint32_t flags,
                             int64_t since_ticks);
/* Ends all running calls at `end_ticks`, or at the latest entry or exit if that is later. */
void call_tree_clear(struct track *track, int64_t end_ticks);
/* Ends the running calls that lie deeper than `depth`. */
void call_tree_unwind(struct track *track, uint32_t depth);
/* Gives the call that has just ended its whole path, if it was folded and deserves one. */
void call_tree_unfold_ended(struct track *track, int64_t end_ticks);
/* Notes in each node how much of its time lies before `now_ticks`, the job's start. */
void call_tree_mark_startup(struct track *track, int64_t now_ticks);

ALWAYS_INLINE uint32_t call_tree_depth(const struct track *track)
{
    return (uint32_t)(track->top - track->frames);
}

ALWAYS_INLINE bool call_tree_is_running(const struct track *track, uint32_t function)
{
    function &= SPOOL_FUNCTION_MASK;
    return function < track->running_count && track->running[function];
}

/* Whether calls that are not on the timed stack may be running above it. */
ALWAYS_INLINE bool call_tree_may_have_untimed(const struct track *track)
{
    return track->counted_depth |
           atomic_load_explicit(&call_tree_lacks_calls, memory_order_relaxed);
}

ALWAYS_INLINE size_t call_tree_slot_count(const struct track *track)
{
    return (size_t)1 << (64 - track->slot_shift);
}

ALWAYS_INLINE uint64_t call_tree_hash(uint32_t parent, uint32_t function)
{
    return ((uint64_t)parent << 32 | function) * HASH_MULTIPLIER;
}

ALWAYS_INLINE uint32_t call_tree_slot(const struct track *track, uint32_t parent, uint32_t function)
{
    return (uint32_t)(call_tree_hash(parent, function) >> track->slot_shift);
}

/* Gives the time since the last entry or exit to the call that was innermost. */
ALWAYS_INLINE void call_tree_charge_time(struct spool_track *shared, struct spool_node *node,
                                         int64_t now_ticks)
{
    node->exclusive_ticks += now_ticks - shared->last_ticks;
    shared->last_ticks = now_ticks;
}

/* Does as call_tree_charge_time does, and reads the counters if that is due. */
ALWAYS_INLINE void call_tree_charge(struct track *track, struct spool_node *node, int64_t now_ticks)
{
    call_tree_charge_time(track->shared, node, now_ticks);
    if (UNLIKELY(now_ticks >= track->counters_due_ticks))
        counters_charge(track, node);
}

ALWAYS_INLINE void call_tree_set_top(struct track *track, struct spool_frame *top)
{
    track->top = top;
    track->counted_depth = 0;
    atomic_store_explicit(&track->shared->depth, call_tree_depth(track), memory_order_release);
}

/* The node of a known path, if there is also room for a frame; else 0. */
ALWAYS_INLINE uint32_t call_tree_lookup(const struct track *track, uint32_t function)
{
    uint32_t parent = track->top->node;
    if (UNLIKELY(track->top == track->last_frame))
        return 0;
    /* Try the last call at this depth. Offset 0 is the magic, which matches no node. */
    uint32_t offset = track->top[1].node;
    const struct spool_node *node = spool_at(offset);
    if (node->function != function || node->parent != parent) {
        offset = track->slots[call_tree_slot(track, parent, function)];
        node = spool_at(offset);
        if (UNLIKELY(node->function != function || node->parent != parent))
            return 0;
    }
    if (!offset)
        __builtin_unreachable();
    return offset;
}

/* The node of the innermost call, be that timed or counted. */
static inline uint32_t call_tree_innermost(const struct track *track)
{
    if (call_tree_may_have_untimed(track))
        return interpreter.counted_node(track);
    return track->top->node;
}

/* This is called after a timed call has ended and been listed. */
ALWAYS_INLINE void call_tree_return(struct track *track)
{
    if (UNLIKELY(track->top->function & FRAME_COUNTED))
        interpreter.lower_counted(track);
}

/* These two leave the counters to the caller, and so call nothing. */
ALWAYS_INLINE void call_tree_push_at(struct track *track, uint32_t node, uint32_t function,
                                     const void *key, uint32_t flags, int64_t now_ticks)
{
    struct spool_track *shared = track->shared;
    struct spool_frame *frame = track->top + 1;
    function &= SPOOL_FUNCTION_MASK;
    ((struct spool_node *)spool_at(node))->calls++;
    track->running[function]++;
    *frame = (struct spool_frame){.start_ticks = now_ticks,
                                  .start_comm_ticks = shared->comm_ticks,
                                  .key = (uintptr_t)key,
                                  .node = node,
                                  .function = function | flags};
    call_tree_charge_time(shared, spool_at(frame[-1].node), now_ticks);
    call_tree_set_top(track, frame);
}

ALWAYS_INLINE const struct spool_frame *call_tree_pop_at(struct track *track, int64_t now_ticks)
{
    struct spool_track *shared = track->shared;
    struct spool_frame *frame = track->top;
    struct spool_node *node = spool_at(frame->node);
    call_tree_set_top(track, frame - 1);
    track->running[frame->function & SPOOL_FUNCTION_MASK]--;
    node->inclusive_ticks += now_ticks - frame->start_ticks;
    node->comm_ticks += shared->comm_ticks - frame->start_comm_ticks;
    call_tree_charge_time(shared, node, now_ticks);
    return frame;
}

/* Enters a call whose caller is known to be the innermost call of the timed stack. */
ALWAYS_INLINE bool call_tree_push(struct track *track, uint32_t function, const void *key,
                                  uint32_t flags)
{
    uint32_t node = call_tree_lookup(track, function);
    if (UNLIKELY(!node)) {
        node = call_tree_prepare(track, function);
        if (!node)
            return false;
    }
    int64_t now_ticks = clock_ticks();
    call_tree_push_at(track, node, function, key, flags, now_ticks);
    if (UNLIKELY(now_ticks >= track->counters_due_ticks))
        counters_charge(track, spool_at(track->top[-1].node));
    return true;
}

/*
 * Returns false if the call is not recorded. The bits above `function` may hold the line that makes
 * the call.
 */
ALWAYS_INLINE bool call_tree_enter_as(struct track *track, uint32_t function, const void *key,
                                      uint32_t flags)
{
    if (UNLIKELY(call_tree_may_have_untimed(track)))
        interpreter.raise_counted(track, function, 0);
    return call_tree_push(track, function, key, flags);
}

ALWAYS_INLINE bool call_tree_enter(struct track *track, uint32_t function, const void *key)
{
    return call_tree_enter_as(track, function, key, 0);
}

/* Ends the innermost call in the totals. The frame returned is good until the next entry. */
ALWAYS_INLINE const struct spool_frame *call_tree_pop(struct track *track, int64_t now_ticks)
{
    const struct spool_frame *frame = call_tree_pop_at(track, now_ticks);
    if (UNLIKELY(now_ticks >= track->counters_due_ticks))
        counters_charge(track, spool_at(frame->node));
    return frame;
}

/*
 * call_tree_try_enter and call_tree_try_exit are the usual entry and exit, for a hook that should
 * call nothing and so save no registers. They return false, and have done nothing, where the full
 * ones are needed.
 */
ALWAYS_INLINE bool call_tree_try_enter(struct track *track, uint32_t function, const void *key)
{
    uint32_t node = call_tree_lookup(track, function);
    if (UNLIKELY(!node || track->counted_depth || !clock_uses_counter))
        return false;
    int64_t now_ticks = clock_read_counter();
    if (UNLIKELY(now_ticks >= track->counters_due_ticks))
        return false;
    call_tree_push_at(track, node, function, key, 0, now_ticks);
    return true;
}

ALWAYS_INLINE bool call_tree_is_for_review(const struct spool_node *node)
{
    return !(node->calls & (CALL_TREE_REVIEW_CALLS - 1));
}

ALWAYS_INLINE bool call_tree_next_is_for_review(const struct spool_node *node)
{
    return !((node->calls + 1) & (CALL_TREE_REVIEW_CALLS - 1));
}

ALWAYS_INLINE bool call_tree_try_exit(struct track *track, const void *key)
{
    if (UNLIKELY(track->top->key != (uintptr_t)key || !clock_uses_counter ||
                 (track->top[-1].function & FRAME_COUNTED) ||
                 call_tree_is_for_review(spool_at(track->top->node))))
        return false;
    int64_t now_ticks = clock_read_counter();
    if (UNLIKELY(now_ticks >= track->counters_due_ticks ||
                 now_ticks - track->top->start_ticks >= track->min_ticks))
        return false;
    call_tree_pop_at(track, now_ticks);
    return true;
}

/* `frame` is the one that has just been popped. */
ALWAYS_INLINE void call_tree_list(struct track *track, const struct spool_frame *frame,
                                  int64_t end_ticks)
{
    const struct spool_node *node = spool_at(frame->node);
    _Atomic uint8_t *slow_calls = &call_tree_slow_calls[frame->function & SPOOL_FUNCTION_MASK];
    if (*slow_calls < CALL_TREE_STAYS_TIMED &&
        node->exclusive_ticks > node->calls * track->slow_ticks)
        ++*slow_calls;
    if (UNLIKELY(end_ticks - frame->start_ticks >= track->long_ticks))
        call_tree_unfold_ended(track, end_ticks);
    timeline_add_call(track, frame->function & FRAME_CONTINUED ? RECORD_CONTINUED : RECORD_CALL,
                      frame->node, frame->start_ticks, end_ticks);
}

/* Ends the innermost call, and puts it on the timeline if it lasted long enough. */
ALWAYS_INLINE void call_tree_exit(struct track *track)
{
    if (UNLIKELY(track->counted_seen))
        interpreter.end_counted(track, 0);
    int64_t now_ticks = clock_ticks();
    const struct spool_frame *frame = call_tree_pop(track, now_ticks);
    if (UNLIKELY(now_ticks - frame->start_ticks >= track->min_ticks))
        call_tree_list(track, frame, now_ticks);
    call_tree_return(track);
}
