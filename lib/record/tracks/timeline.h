/*
 * This module writes the timeline. It adds one record when a call ends. Records are buffered in the
 * spool, and a full buffer is appended to the events file.
 */
#pragma once

#include "lib/record/tracks/track.h"

/* What an operation moved, and with whom. */
struct envelope {
    enum operation_kind kind;
    uint32_t communicator;
    int32_t peer;
    int32_t tag;
    int64_t bytes;
};

/* What a compute kernel worked on. */
struct shape {
    int32_t m; /* these three are 0 where it has fewer dimensions */
    int32_t n;
    int32_t k;
    int64_t flops; /* -1 where there is no standard count */
};

/*
 * Sets how much all tracks together may keep, if the node has room for it. `max_bytes` may be
 * SETTING_AUTOMATIC_SIZE.
 */
void timeline_start(int64_t max_bytes);
/* From now on no buffer is appended or reused, and no gap is marked. */
void timeline_close(void);
bool timeline_open_track(struct track *track);
/* Returns false if the record has to be dropped. */
bool timeline_make_room(struct track *track);

ALWAYS_INLINE bool timeline_has_room(struct track *track)
{
    return LIKELY(track->cursor != track->limit) || timeline_make_room(track);
}

ALWAYS_INLINE void timeline_publish(struct track *track)
{
    _Atomic int64_t *records = &track->shared->records;
    track->cursor++;
    atomic_store_explicit(records, atomic_load_explicit(records, memory_order_relaxed) + 1,
                          memory_order_release);
}

/* The caller has made sure that there is room. */
ALWAYS_INLINE void timeline_put_call(struct track *track, unsigned kind, uint32_t node,
                                     int64_t duration_ticks, int64_t end_ticks, uint32_t repeats)
{
    *track->cursor =
        (struct spool_record){.head = (uint64_t)duration_ticks << RECORD_KIND_BITS | kind,
                              .call = {end_ticks, node, {repeats}}};
    timeline_publish(track);
}

ALWAYS_INLINE void timeline_add_call(struct track *track, unsigned kind, uint32_t node,
                                     int64_t start_ticks, int64_t end_ticks)
{
    uint32_t repeats = kind == RECORD_POLLS ? 1 : track->repeats;
    track->repeats = 0;
    if (timeline_has_room(track))
        timeline_put_call(track, kind, node, end_ticks > start_ticks ? end_ticks - start_ticks : 0,
                          end_ticks, repeats);
    else
        track->shared->dropped_events++;
}

/* Gives the operation a record of its own, where it is not a repeat of a recent one. */
void timeline_write_operation(struct track *track, uint64_t head, uint32_t first, uint32_t second,
                              uint32_t third, uint32_t correlation);

/* Takes the words of a spool_record apart, so that they stay in registers. */
ALWAYS_INLINE void timeline_add_operation(struct track *track, uint64_t head, uint32_t first,
                                          uint32_t second, uint32_t third, uint32_t correlation)
{
    uint32_t slot = spool_repeat_slot(head, first, second, third);
    const struct spool_record *recent = &track->recent[slot];
    if (!correlation && recent->head == head && recent->operation.words[0] == first &&
        recent->operation.words[1] == second && recent->operation.words[2] == third &&
        !(track->repeats >> 24))
        track->repeats = track->repeats << 8 | slot;
    else
        timeline_write_operation(track, head, first, second, third, correlation);
}

/* `repeats` will mean what it does now for as long as `recent_generation` stays the same. */
static inline void timeline_hold_repeats(struct track *track)
{
    for (uint32_t slots = track->repeats; slots; slots >>= 8)
        track->recent_is_held[slots & 0xff] = true;
}

/* The call's own record must follow either of these. */
ALWAYS_INLINE void timeline_add_envelope(struct track *track, const struct envelope *envelope,
                                         uint32_t correlation)
{
    timeline_add_operation(track, (uint64_t)envelope->bytes << RECORD_KIND_BITS | envelope->kind,
                           envelope->communicator, (uint32_t)envelope->peer,
                           (uint32_t)envelope->tag, correlation);
}

ALWAYS_INLINE void timeline_add_shape(struct track *track, const struct shape *shape)
{
    timeline_add_operation(track,
                           (uint64_t)(shape->flops + 1) << RECORD_KIND_BITS | OPERATION_KERNEL,
                           (uint32_t)shape->m, (uint32_t)shape->n, (uint32_t)shape->k, 0);
}

ALWAYS_INLINE bool timeline_extend_polls(struct spool_record *record, uint32_t node,
                                         int64_t end_ticks)
{
    if ((uint8_t)record->head != RECORD_POLLS || record->call.node != node ||
        record->call.polls >= INT32_MAX)
        return false;
    record->head += (uint64_t)(end_ticks - record->call.end_ticks) << RECORD_KIND_BITS;
    record->call.end_ticks = end_ticks;
    record->call.polls++;
    return true;
}

void timeline_add_any_poll(struct track *track, uint32_t node, int64_t start_ticks,
                           int64_t end_ticks);

/* Adds a poll that found nothing. A run of such polls shares one record for each call path. */
ALWAYS_INLINE void timeline_add_poll(struct track *track, uint32_t node, int64_t start_ticks,
                                     int64_t end_ticks)
{
    if (track->cursor == spool_at(track->shared->buffer) || track->shared->dropped_events ||
        !timeline_extend_polls(track->cursor - 1, node, end_ticks))
        timeline_add_any_poll(track, node, start_ticks, end_ticks);
}
