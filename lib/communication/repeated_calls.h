/*
 * This module is a short path for blocking sends, receives and exchanges, which mostly do just what
 * an earlier call from their line did. A track remembers what the earlier calls came to, and these
 * functions then stand in for a span and its operations. They call nothing; wherever more has to be
 * done, they decline.
 */
#pragma once

#include "lib/communication/communicators.h"
#include "lib/communication/operations.h"

enum { REPEATED_CALL_BITS = 6, REPEATED_CALL_WAITS = 2 };

/* A call's arguments. */
struct asked {
    uintptr_t communicator;
    int32_t dest;
    int32_t send_tag;
    int32_t source;
    int32_t receive_tag;
};

/* What a call turned out to do. */
struct moved {
    int64_t sent_bytes;
    int64_t received_bytes;
    int32_t source;
    int32_t tag;
};

struct repeated_call {
    _Alignas(64) uint32_t function; /* with its site */
    uint32_t parent;
    uint32_t node;
    uint32_t wait_count;
    struct asked asked;
    uint64_t communicators_generation;
    struct spool_wait waits[REPEATED_CALL_WAITS];
    struct moved moved;
    uint64_t recent_generation;
    uint32_t repeats;
    uint32_t traffic; /* the offset of its peer's row, or 0 */
};

/* Calls from one line often differ only in their `count`. */
ALWAYS_INLINE struct repeated_call *repeated_calls_slot(const struct track *track,
                                                        uint32_t function, struct asked asked,
                                                        uint32_t count)
{
    uint32_t peers = (uint32_t)asked.dest + 2 * (uint32_t)asked.source;
    uint32_t tags = (uint32_t)asked.send_tag + 4 * (uint32_t)asked.receive_tag;
    uint32_t key = function + peers + (tags << 7) + (count << 11);
    uint32_t hash = key * (uint32_t)(HASH_MULTIPLIER >> 32);
    return &track->repeated[hash >> (32 - REPEATED_CALL_BITS)];
}

/*
 * Does the work of span_begin, and notes whom the call waits for. It returns NULL, and has done
 * nothing, if the call is not known.
 */
ALWAYS_INLINE const struct repeated_call *repeated_calls_begin(uintptr_t frame, uint32_t function,
                                                               struct asked asked, uint32_t count)
{
    struct track *track = recorder_current_track;
    if (UNLIKELY(!track) || UNLIKELY(!track->repeated) ||
        UNLIKELY(call_tree_may_have_untimed(track)))
        return NULL;
    const struct repeated_call *known = repeated_calls_slot(track, function, asked, count);
    if (UNLIKELY(known->function != function) || UNLIKELY(known->parent != track->top->node) ||
        UNLIKELY(known->asked.communicator != asked.communicator) ||
        UNLIKELY(known->asked.dest != asked.dest) ||
        UNLIKELY(known->asked.send_tag != asked.send_tag) ||
        UNLIKELY(known->asked.source != asked.source) ||
        UNLIKELY(known->asked.receive_tag != asked.receive_tag) ||
        UNLIKELY(known->communicators_generation !=
                 atomic_load_explicit(&communicators_generation, memory_order_relaxed)) ||
        UNLIKELY(track->top == track->last_frame))
        return NULL;
    int64_t now_ticks = clock_read_counter();
    if (UNLIKELY(now_ticks - track->comm_end_ticks >= long_stretches.shortest_ticks) ||
        UNLIKELY(now_ticks >= track->counters_due_ticks))
        return NULL;
    struct spool_track *shared = track->shared;
    memcpy(shared->waits, known->waits, sizeof known->waits);
    shared->wait_count = known->wait_count;
    call_tree_push_at(track, known->node, function, (const void *)frame,
                      FRAME_SPAN | FRAME_COMMUNICATION, now_ticks);
    guard.frames[CLASS_COMMUNICATION] = frame;
    return known;
}

/*
 * Records the operations and ends the span. It returns false, and has done nothing, if the call was
 * no plain repeat.
 */
ALWAYS_INLINE bool repeated_calls_end(const struct repeated_call *known, uintptr_t frame,
                                      int64_t end_ticks, struct moved moved)
{
    struct track *track = recorder_current_track;
    if (UNLIKELY(!track) || UNLIKELY(track->top->key != frame))
        return false;
    int64_t ticks = end_ticks - track->top->start_ticks;
    bool has_room = track->cursor != track->limit;
    if (UNLIKELY(known->moved.sent_bytes != moved.sent_bytes) ||
        UNLIKELY(known->moved.received_bytes != moved.received_bytes) ||
        UNLIKELY(known->moved.source != moved.source) || UNLIKELY(known->moved.tag != moved.tag) ||
        UNLIKELY(known->recent_generation != track->recent_generation) ||
        UNLIKELY((uint64_t)ticks >= (uint64_t)long_stretches.shortest_ticks) ||
        UNLIKELY(end_ticks >= track->counters_due_ticks) || UNLIKELY(operations_have_readers()) ||
        (UNLIKELY(!has_room) && !spool->gap_ticks))
        return false;
    if (known->traffic)
        traffic_add_to(known->traffic, 1, moved.sent_bytes);
    ((struct spool_node *)spool_at(known->node))->bytes += moved.sent_bytes + moved.received_bytes;
    track->shared->comm_ticks += ticks;
    track->comm_end_ticks = end_ticks;
    call_tree_pop_at(track, end_ticks);
    if (LIKELY(has_room))
        timeline_put_call(track, RECORD_CALL, known->node, ticks, end_ticks, known->repeats);
    else
        track->shared->dropped_events++;
    guard.frames[CLASS_COMMUNICATION] = 0;
    return true;
}

/*
 * Turns the call into a stopped span, after repeated_calls_end has declined. It returns false in
 * the child of a fork.
 */
bool repeated_calls_make_span(struct span *span, uintptr_t frame, int64_t end_ticks);

/* This is called after a call's operations have been recorded in full, and before its span ends. */
void repeated_calls_remember(const struct span *span, struct asked asked, uint32_t count,
                             struct moved moved);
