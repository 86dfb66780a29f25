#include "lib/timeline.h"

#include "lib/clock.h"

enum {
    GRANT_RECORDS = 256,
    POLL_PATHS = 4, /* a loop may poll from this many places and still be one run */
};

static _Atomic int64_t records_left;
static atomic_bool closed;

void timeline_start(int64_t max_bytes)
{
    records_left = max_bytes / (int64_t)sizeof(struct spool_record);
    closed = false;
}

void timeline_close(void)
{
    closed = true;
}

bool timeline_open_lane(struct lane *lane)
{
    lane->cursor = lane->limit =
        spool_allocate_published(SPOOL_BUFFER_BYTES, lane->number, CHUNK_REFERENCED);
    if (lane->cursor)
        lane->shared->buffer = spool_offset(lane->cursor);
    return lane->cursor;
}

static bool stop_for(enum shortfall cause)
{
    int64_t unmarked = 0;
    if (atomic_compare_exchange_strong(&spool->gap_ticks, &unmarked, clock_ticks()))
        spool_note(cause);
    return false;
}

static bool append_buffer(struct lane *lane, const struct spool_record *buffer)
{
    int64_t start_ticks = clock_ticks();
    struct spool_block block = {.lane = lane->number,
                                .first_record = lane->shared->records - SPOOL_BUFFER_RECORDS};
    bool appended = spool_append_block(&block, buffer);
    spool_mark_time();
    spool->upkeep_ticks += clock_ticks() - start_ticks;
    return appended;
}

bool timeline_make_room(struct lane *lane)
{
    struct spool_record *buffer = spool_at(lane->shared->buffer);
    if (lane->shared->rehearsal) {
        lane->cursor = buffer;
        lane->limit = buffer + GRANT_RECORDS;
        return true;
    }
    if (closed || spool->gap_ticks)
        return false;
    int64_t left = atomic_fetch_sub(&records_left, GRANT_RECORDS);
    if (left <= 0)
        return stop_for(SHORTFALL_TIMELINE_CAPPED);
    if (lane->cursor == buffer + SPOOL_BUFFER_RECORDS) {
        if (!append_buffer(lane, buffer))
            return stop_for(SHORTFALL_SPOOL_FAILED);
        lane->cursor = buffer;
    }
    /* Only the last grant is short, so the others end exactly where the buffer does. */
    lane->limit = lane->cursor + (left < GRANT_RECORDS ? left : GRANT_RECORDS);
    return true;
}

void timeline_add_poll(struct lane *lane, uint32_t node, int64_t start_ticks, int64_t end_ticks)
{
    struct spool_record *buffer = spool_at(lane->shared->buffer), *record = lane->cursor;
    /* After a dropped call, the latest records no longer tell what came last. */
    for (int i = 0; i < POLL_PATHS && record != buffer && !lane->shared->dropped_events; i++) {
        record--;
        if ((uint8_t)record->head != RECORD_POLLS)
            break;
        if (record->call.node == node && record->call.calls < INT32_MAX) {
            record->head += (uint64_t)(end_ticks - record->call.end_ticks) << RECORD_KIND_BITS;
            record->call.end_ticks = end_ticks;
            record->call.calls++;
            return;
        }
    }
    timeline_add_call(lane, RECORD_POLLS, node, start_ticks, end_ticks);
}
