#include "lib/record/tracks/timeline.h"

#include "lib/process/clock.h"
#include "lib/settings/settings.h"

#include <sys/param.h>

enum {
    GRANT_RECORDS = SPOOL_BUFFER_RECORDS / 21, /* after so many, a track looks whether to go on */
    POLL_PATHS = 4, /* a loop may poll from this many places and still be one run */
};

/* The default bounds leave a fifth of a trace's 25 MB a rank and 4 GB a job to its other tables. */
#define RANK_BYTES INT64_C(20000000)
#define JOB_BYTES INT64_C(3200000000)
enum {
    UNCOMPRESSED_GROWTH = 3, /* from the spool to a trace that is not compressed */
    FEWEST_CHILDREN = 4,     /* among which a rank's bound is shared once more */
    SMALLEST_BOUND_BYTES = 256 << 10,
};

_Static_assert(SPOOL_BUFFER_RECORDS % GRANT_RECORDS == 0, "grants must end where the buffer does");

static atomic_bool closed;
static int64_t wished_bytes;
static int64_t room_bytes;
static int launched_ranks;

void timeline_start(int64_t max_bytes)
{
    wished_bytes = max_bytes;
    room_bytes = spool_room_bytes();
    int told_ranks = launcher_describe().ranks;
    launched_ranks = MAX(told_ranks, 1);
    closed = false;
}

static int64_t default_bound_bytes(void)
{
    int ranks = spool->ranks;
    if (!ranks)
        ranks = launched_ranks;
    int64_t bytes = MIN(RANK_BYTES, JOB_BYTES / ranks);
    if (!compression_applies(settings.compression, ranks))
        bytes /= UNCOMPRESSED_GROWTH;
    if (!spool_is_owner())
        bytes /= MAX(spool->cpu_count, FEWEST_CHILDREN);
    return bytes;
}

/* While the events file is thinned, it is on the disk twice. */
static uint64_t bound_bytes(void)
{
    int64_t bytes = wished_bytes;
    if (bytes == SETTING_AUTOMATIC_SIZE)
        bytes = default_bound_bytes();
    return (uint64_t)MAX(MIN(bytes, room_bytes / 2), SMALLEST_BOUND_BYTES);
}

void timeline_close(void)
{
    closed = true;
    spool_append_held();
}

bool timeline_open_track(struct track *track)
{
    if (!spool->timeline_bound_bytes)
        spool->timeline_bound_bytes = (int64_t)bound_bytes();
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
                                       buffer, bound_bytes(), cause);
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
    if (track->cursor == buffer + SPOOL_BUFFER_RECORDS) {
        enum shortfall cause;
        if (!append_buffer(track, buffer, &cause))
            return stop_for(cause);
        track->cursor = buffer;
    } else {
        spool_append_held();
    }
    track->limit = track->cursor + GRANT_RECORDS;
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
    struct spool_record *buffer = spool_at(track->shared->buffer);
    struct spool_record *record = track->cursor;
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
