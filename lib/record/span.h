/*
 * This module records spans. A span is one call that a source has intercepted, on the calling
 * thread's track.
 *
 *     struct span span;
 *     span_prepare(&span);
 *     if (!span_is_allowed(&span, CLASS_IO) || !span_begin(&span, CLASS_IO, function, span_site()))
 *         return real(...);
 *     result = real(...);
 *     span_stop(&span);
 *     span_note(&span, &envelope, correlation);
 *     span_end(&span, CLASS_IO);
 *
 * The class is that of the function's kind. It is passed as a constant so that these inline to
 * little. The program gets the errno that its call left.
 */
#pragma once

#include "lib/process/guard.h"
#include "lib/record/long_stretches.h"
#include "lib/record/recorder.h"

struct span {
    struct track *track;
    uintptr_t frame; /* the wrapper's, on the C stack */
    uint32_t depth;
    int saved_errno;
    int64_t end_ticks;
    /* The source may set these before the end. */
    int64_t bytes;
    bool found_nothing; /* an unsuccessful poll: a run of them shares one event */
    bool is_unlisted;   /* it counts in the totals, and stays off the timeline */
};

/* This must be inlined into the wrapper itself. */
ALWAYS_INLINE void span_prepare(struct span *span)
{
    span->frame = (uintptr_t)__builtin_frame_address(0);
    span->bytes = 0;
    span->found_nothing = false;
    span->is_unlisted = false;
}

/*
 * This is the slow part of span_is_allowed. It ends a span that a longjmp has abandoned. It is not
 * COLD, since GCC 12 would then take all that follows it for cold, and compile that for size.
 */
bool span_check_guard(uintptr_t frame, enum time_class time_class);

ALWAYS_INLINE bool span_is_allowed(const struct span *span, enum time_class time_class)
{
    return LIKELY(!(guard.frames[time_class] | guard.in_recorder)) ||
           span_check_guard(span->frame, time_class);
}

/* The Python line that is running on this thread, or 0. */
ALWAYS_INLINE uint32_t span_site(void)
{
    return interpreter.site ? interpreter.site() : 0;
}

/*
 * This is set while sampling. It makes a site more exact by the native code that a call returns to.
 */
extern HIDDEN uint32_t (*span_native_site)(uint32_t python_site, uintptr_t return_address);

/* Finds a track for a thread that has no current one. */
struct track *span_find_track(enum time_class time_class);

/*
 * Returns false if the call is not recorded. During a pause, communication goes to a scratch track,
 * since its requests and its order still have to be followed.
 */
ALWAYS_INLINE bool span_begin(struct span *span, enum time_class time_class, uint32_t function,
                              uint32_t site)
{
    struct track *track = recorder_current_track;
    if (UNLIKELY(!track)) {
        track = span_find_track(time_class);
        if (!track)
            return false;
    }
    const void *key = (const void *)span->frame;
    uint32_t flags = FRAME_SPAN;
    if (time_class == CLASS_COMMUNICATION)
        flags |= FRAME_COMMUNICATION;
    function |= site << SPOOL_FUNCTION_BITS;
    if (UNLIKELY(interpreter.caller_node)) {
        if (!call_tree_enter_from_python(track, function, key, flags))
            return false;
    } else if (UNLIKELY(!call_tree_enter_as(track, function, key, flags))) {
        return false;
    }
    if (time_class == CLASS_COMMUNICATION)
        long_stretches_check(track->comm_end_ticks, track->top->start_ticks, false);
    span->track = track;
    span->depth = call_tree_depth(track);
    guard.frames[time_class] = span->frame;
    return true;
}

/* Marks a span that has just begun as a later piece of a call that has been counted. */
static inline void span_continue(struct span *span)
{
    ((struct spool_node *)spool_at(span->track->top->node))->calls--;
    span->track->top->function |= FRAME_CONTINUED;
}

ALWAYS_INLINE void span_stop_at(struct span *span, int64_t end_ticks)
{
    span->end_ticks = end_ticks;
    /* Python callbacks within the call may have left frames behind. */
    if (UNLIKELY(call_tree_depth(span->track) > span->depth)) {
        call_tree_unwind(span->track, span->depth);
        span->end_ticks = clock_ticks();
    }
    span->saved_errno = *span->track->errno_address;
}

/* Call this as soon as the intercepted call has returned. */
ALWAYS_INLINE void span_stop(struct span *span)
{
    span_stop_at(span, clock_ticks());
}

/* Returns false if a callback within the call has forked, paused, or switched greenlets past it. */
ALWAYS_INLINE bool span_is_intact(const struct span *span)
{
    return LIKELY((LIKELY(span->track == tracks_own_track) || tracks_is_mine(span->track)) &&
                  span->track->top->key == span->frame);
}

/*
 * Notes an operation, between span_stop and span_end. A `correlation` other than 0 links related
 * operations.
 */
ALWAYS_INLINE void span_note(struct span *span, const struct envelope *envelope,
                             uint32_t correlation)
{
    timeline_add_envelope(span->track, envelope, correlation);
}

ALWAYS_INLINE void span_end(struct span *span, enum time_class time_class)
{
    struct track *track = span->track;
    if (span_is_intact(span)) {
        ((struct spool_node *)spool_at(track->top->node))->bytes += span->bytes;
        if (time_class == CLASS_COMMUNICATION) {
            track->shared->comm_ticks += span->end_ticks - track->top->start_ticks;
            track->comm_end_ticks = span->end_ticks;
            long_stretches_check(track->top->start_ticks, span->end_ticks, true);
        }
        const struct spool_frame *frame = call_tree_pop(track, span->end_ticks);
        if (span->found_nothing)
            timeline_add_poll(track, frame->node, frame->start_ticks, span->end_ticks);
        else if (!span->is_unlisted)
            timeline_add_call(track,
                              frame->function & FRAME_CONTINUED ? RECORD_CONTINUED : RECORD_CALL,
                              frame->node, frame->start_ticks, span->end_ticks);
        call_tree_return(track);
    }
    guard.frames[time_class] = 0;
    *track->errno_address = span->saved_errno;
}

/* Where a thread was at some moment. It stays good, on any thread, until the process forks. */
struct origin {
    uint32_t node; /* its call path; 0 if the thread was not being recorded */
    uint32_t site; /* its Python line, or 0 */
};

struct origin origin_here(void);
