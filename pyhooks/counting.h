/*
 * This module chooses the functions that are only counted, and tells from Python's frames which
 * calls go on.
 */
#pragma once

#include "lib/record/budget/counted_calls.h"
#include "pyhooks/code_names.h"
#include "pyhooks/frames.h"

/* switching.h sets these functions, to keep the hook within a budget. Until then they are NULL. */
struct counting_budget {
    /* A node has become due for review: as a timed call has ended, or a counted one begun. */
    void (*review)(struct track *track, py_object *code, struct spool_node *node);
    /* Takes the place of counting_enter while call_tree_lacks_calls is set. */
    void (*enter)(struct track *track, py_object *code, uint32_t function, void *frame,
                  void *caller);
};

extern HIDDEN struct counting_budget counting_budget;

/* Gives the recorder its part of `interpreter`. */
void counting_start(void);

/* Whether the settings and the sampler allow calls on this track to go untimed. */
bool counting_is_allowed(const struct track *track);
/* Whether the track, or any track, runs a call of the function that began while it was timed. */
bool counting_has_timed_call(const struct track *track, uint32_t function);
bool counting_any_has_timed_call(uint32_t function);

/* These need the GIL. The first has `code` counted from now on, unless it is marked. */
void counting_choose(py_object *code, uint32_t function);
/* A timed call of `code` has just ended on `node`, which is due for review. */
void counting_consider(struct track *track, py_object *code, struct spool_node *node);
/* Enters a counted call, off the hot path. `frame` is the call's own, or NULL for the innermost. */
void counting_enter(struct track *track, py_object *code, uint32_t function, void *frame);
/*
 * Ends a counted call. It returns false, and has done nothing, if the call began while the function
 * was still timed.
 */
bool counting_takes_exit(struct track *track, py_object *code, void *frame);
/* Whether no thread has a timed call of `code` left, so that its returns need not be heard of. */
bool counting_needs_no_returns(py_object *code);

/* The innermost counted call, of `code`, has just begun on a node that is due for review. */
void counting_review(struct track *track, py_object *code);

/* Returns how many of the track's counted calls go on, seen from `frame`. It needs no GIL. */
uint32_t counting_live(const struct track *track, void *frame);

/*
 * Answers as counting_live does, but at once if the frame is a counted call's or the innermost
 * timed call's.
 */
ALWAYS_INLINE uint32_t counting_live_quickly(struct track *track, void *frame)
{
    if (UNLIKELY(!frame))
        return 0;
    uintptr_t code = CPYTHON_FIELD(uintptr_t, frame, py.layout.frame_code) & ~(uintptr_t)3;
    uint32_t live = counted_calls_hinted_depth(track, counted_calls_id((uintptr_t)frame, code));
    if (live)
        return live;
    /*
     * A key that is code would also match a counted call within a timed one of the same function.
     */
    bool is_timed = track->top->key == (uintptr_t)frame ||
                    (track->top->key == code &&
                     !code_names_counts((uint32_t)code_names_peek((py_object *)code)));
    if (is_timed || !track->counted_depth)
        return 0;
    return counting_live(track, frame);
}

/* `key` is the code's COUNTED_KEY. Off the usual path, this returns false and has done nothing. */
ALWAYS_INLINE bool counting_try_enter(struct track *track, py_object *code, uint32_t key,
                                      void *frame, void *caller)
{
    uint64_t id = counted_calls_id((uintptr_t)frame, (uintptr_t)code);
    uint32_t from = 0;
    if (LIKELY(caller)) {
        uintptr_t callers_code = CPYTHON_FIELD(uintptr_t, caller, py.layout.frame_code);
        from = (uint32_t)counted_calls_id((uintptr_t)caller, callers_code);
    }
    if (counted_calls_try_again(track, id, from))
        return true;
    uint32_t live = counting_live_quickly(track, caller);
    if (UNLIKELY(!counted_calls_try_enter(track, live, key, id)))
        return false;
    track->counted[live].caller = from;
    if (UNLIKELY(call_tree_is_for_review(spool_at(track->counted[live].node))))
        counting_review(track, code);
    return true;
}

/*
 * Forgets the counted calls before a timed call from `caller`, if all have ended and none was long.
 */
ALWAYS_INLINE void counting_try_end(struct track *track, void *caller)
{
    if (!track->counted_seen && !counting_live_quickly(track, caller))
        track->counted_depth = 0;
}
