#include "lib/record/timeline.h"

#include "lib/process/clock.h"

enum {
    GRANT_RECORDS = SPOOL_BUFFER_RECORDS / 21, /* taken from the shared budget at a time */
    POLL_PATHS = 4, /* a loop may poll from this many places and still be one run */
};

_Static_assert(SPOOL_BUFFER_RECORDS % GRANT_RECORDS == 0, "grants must end where the buffer does");

static _Atomic int64_t records_left;
static atomic_bool closed;
static enum shortfall limited_by;

void timeline_start(int64_t max_bytes)
{
    int64_t room_bytes = spool_room_bytes();
    limited_by = room_bytes < max_bytes ? SHORTFALL_SPOOL_FAILED : SHORTFALL_TIMELINE_CAPPED;
    records_left =
        (room_bytes < max_bytes ? room_bytes : max_bytes) / (int64_t)sizeof(struct spool_record);
    closed = false;
}

void timeline_close(void)
{
    closed = true;
    spool_append_held();
}

bool timeline_open_track(struct track *track)
{
    track->cursor = track->limit =
        spool_allocate_published(SPOOL_BUFFER_BYTES, track->number, CHUNK_REFERENCED);
    return track->cursor;
}

static bool stop_for(enum shortfall cause)
{
    int64_t unmarked = 0;
    if (atomic_compare_exchange_strong(&spool->gap_ticks, &unmarked, clock_ticks()))
        spool_note(cause);
    return false;
}

static bool append_buffer(struct track *track, struct spool_record *buffer, enum shortfall *cause)
{
    int64_t start_ticks = clock_ticks();
    bool appended = spool_append_block(track->number, track->shared->records - SPOOL_BUFFER_RECORDS,
                                       buffer, cause);
    spool_mark_time();
    spool_add_overhead(start_ticks);
    return appended;
}

bool timeline_make_room(struct track *track)
{
    struct spool_record *buffer = spool_at(track->shared->buffer);
    if (track->shared->role == TRACK_SCRATCH) {
        track->cursor = buffer;
        track->limit = buffer + GRANT_RECORDS;
        return true;
    }
    if (closed || spool->gap_ticks)
        return false;
    int64_t left = atomic_fetch_sub(&records_left, GRANT_RECORDS);
    if (left <= 0)
        return stop_for(limited_by);
    if (track->cursor == buffer + SPOOL_BUFFER_RECORDS) {
        enum shortfall cause;
        if (!append_buffer(track, buffer, &cause))
            return stop_for(cause);
        track->cursor = buffer;
    } else {
        spool_append_held();
    }
    /* Only the last grant is short, so the others end exactly where the buffer does. */
    track->limit = track->cursor + (left < GRANT_RECORDS ? left : GRANT_RECORDS);
    return true;
}

ALWAYS_INLINE bool add_record(struct track *track, const struct spool_record *record)
{
    if (!timeline_has_room(track))
        return false;
    *track->cursor = *record;
    timeline_publish(track);
    return true;
}

void timeline_write_operation(struct track *track, uint64_t head, uint32_t first, uint32_t second,
                              uint32_t third, uint32_t correlation)
{
    /* Repeats can only come last, so any before this operation get records after all. */
    for (int shift = 24; track->repeats && shift >= 0; shift -= 8)
        if (track->repeats >> shift & 0xff)
            add_record(track, &track->recent[track->repeats >> shift & 0xff]);
    track->repeats = 0;
    struct spool_record record = {.head = head,
                                  .operation = {{{first, second, third}}, correlation}};
    if (!add_record(track, &record) || correlation)
        return;
    uint32_t slot = spool_repeat_slot(head, first, second, third);
    track->recent[slot] = record;
    track->recent_generation += track->recent_is_held[slot];
    track->recent_is_held[slot] = false;
}

void timeline_add_any_poll(struct track *track, uint32_t node, int64_t start_ticks,
                           int64_t end_ticks)
{
    struct spool_record *buffer = spool_at(track->shared->buffer), *record = track->cursor;
    /* After a dropped call, the latest records no longer tell what came last. */
    for (int i = 0; i < POLL_PATHS && record != buffer && !track->shared->dropped_events; i++) {
        record--;
        if ((uint8_t)record->head != RECORD_POLLS)
            break;
        if (timeline_extend_polls(record, node, end_ticks))
            return;
    }
    timeline_add_call(track, RECORD_POLLS, node, start_ticks, end_ticks);
}
