/* The timeline: one record when a call ends, buffered in the spool and appended when full. */
#ifndef MPYPROF_TIMELINE_H
#define MPYPROF_TIMELINE_H

#include "lib/lane.h"

/* What an MPI operation moved, and with whom. */
struct envelope {
    enum operation_kind kind;
    uint32_t communicator;
    int32_t peer, tag;
    int64_t bytes;
};

/* Sets how much all lanes together may keep. */
void timeline_start(int64_t max_bytes);
/* From now on no buffer is appended or reused, and no gap is marked. */
void timeline_close(void);
bool timeline_open_lane(struct lane *lane);
/* False if the record has to be dropped. */
bool timeline_make_room(struct lane *lane);

ALWAYS_INLINE bool timeline_has_room(struct lane *lane)
{
    return LIKELY(lane->cursor != lane->limit) || timeline_make_room(lane);
}

ALWAYS_INLINE void timeline_publish(struct lane *lane)
{
    _Atomic int64_t *records = &lane->shared->records;
    lane->cursor++;
    atomic_store_explicit(records, atomic_load_explicit(records, memory_order_relaxed) + 1,
                          memory_order_release);
}

ALWAYS_INLINE void timeline_add_call(struct lane *lane, unsigned kind, uint32_t node,
                                     int64_t start_ticks, int64_t end_ticks)
{
    if (!timeline_has_room(lane)) {
        lane->shared->dropped_events++;
        return;
    }
    int64_t duration_ticks = end_ticks > start_ticks ? end_ticks - start_ticks : 0;
    *lane->cursor = (struct spool_record){.head = (uint64_t)duration_ticks << RECORD_KIND_BITS | kind,
                                          .call = {end_ticks, node, 1}};
    timeline_publish(lane);
}

ALWAYS_INLINE void timeline_add_operation(struct lane *lane, const struct envelope *envelope,
                                          uint32_t request)
{
    if (!timeline_has_room(lane))
        return;
    *lane->cursor = (struct spool_record){
        .head = (uint64_t)envelope->bytes << RECORD_KIND_BITS | envelope->kind,
        .operation = {envelope->communicator, envelope->peer, envelope->tag, request}};
    timeline_publish(lane);
}

/* For a poll that found nothing: a run of them shares one record for each call path. */
void timeline_add_poll(struct lane *lane, uint32_t node, int64_t start_ticks, int64_t end_ticks);

#endif
