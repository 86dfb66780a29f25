#include "collector/fold_timeline.h"

#include "collector/track_records.h"
#include "common/file.h"
#include "format/block.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    FIRST_SHORTEST_OCTAVE = 14, /* of ticks, which is about 5 us */
    DOUBLINGS_IN_ROOM = 24,
    LAST_SHORTEST_OCTAVE = 55,
};

/* One of the child's threads, on its way to one of the fold's tracks. */
struct copying {
    struct fold_timeline *timeline;
    struct fold *fold;
    const struct process *child;
    const struct fold_places *places;
    uint32_t number;
    ARRAY(struct spool_record) operations; /* whose call has yet to come */
    struct spool_record recent[SPOOL_REPEAT_SLOTS];
    struct track_records reader;
    struct block block;
};

static bool add_tails(struct fold_timeline *timeline, const struct fold *fold)
{
    while (timeline->tails.count < fold->tracks.count) {
        const struct spool_track *track = fold_at(fold, fold->tracks.items[timeline->tails.count]);
        struct spool_record *tail = malloc(SPOOL_BUFFER_BYTES);
        if (!tail || !ARRAY_PUSH(timeline->tails, tail)) {
            free(tail);
            return false;
        }
        memcpy(tail, fold_at(fold, track->buffer),
               spool_track_tail_records(track->records) * sizeof *tail);
    }
    return true;
}

bool fold_timeline_start(struct fold_timeline *timeline, const struct fold *fold, int events_file,
                         int64_t room_bytes)
{
    *timeline = (struct fold_timeline){.events_file = events_file, .room_bytes = room_bytes};
    /* A keeper that was killed may have left blocks that the state does not know of. */
    return ftruncate(events_file, fold_header(fold)->folded_events_bytes) == 0 &&
           add_tails(timeline, fold);
}

static void raise_shortest(struct spool_header *header, int64_t room_bytes)
{
    int64_t beyond_bytes = header->folded_events_bytes - room_bytes;
    if (beyond_bytes <= 0)
        return;
    int64_t octave = FIRST_SHORTEST_OCTAVE + beyond_bytes / (room_bytes / DOUBLINGS_IN_ROOM);
    header->shortest_folded_ticks = INT64_C(1) << MIN(octave, LAST_SHORTEST_OCTAVE);
}

static bool append(struct copying *copying, const struct spool_record *record)
{
    struct spool_header *header = fold_header(copying->fold);
    struct spool_track *track =
        fold_at(copying->fold, copying->fold->tracks.items[copying->number]);
    struct spool_record *tail = copying->timeline->tails.items[copying->number];
    if (spool_track_tail_records(track->records) == SPOOL_BUFFER_RECORDS) {
        struct block *block = &copying->block;
        block->header = (struct block_header){
            .track = copying->number, .first_record = track->records - SPOOL_BUFFER_RECORDS};
        block_pack(block, tail);
        size_t size_bytes = sizeof block->header + block->header.size_bytes;
        if (!file_write_at(copying->timeline->events_file, block, size_bytes,
                           (uint64_t)header->folded_events_bytes))
            return false;
        header->folded_events_bytes += (int64_t)size_bytes;
        raise_shortest(header, copying->timeline->room_bytes);
    }
    tail[track->records++ % SPOOL_BUFFER_RECORDS] = *record;
    return true;
}

static bool hold_operation(struct copying *copying, const struct spool_record *record)
{
    const uint32_t *words = record->operation.words;
    if (!record->operation.correlation)
        copying->recent[spool_repeat_slot(record->head, words[0], words[1], words[2])] = *record;
    return ARRAY_PUSH(copying->operations, *record);
}

/* The operations that a call repeats may have been left out with an earlier call. */
static bool spell_out_repeats(struct copying *copying, struct spool_record *call)
{
    if ((uint8_t)call->head == RECORD_POLLS)
        return true;
    for (int shift = 24; shift >= 0; shift -= 8) {
        uint32_t slot = call->call.repeats >> shift & 0xff;
        if (slot && copying->recent[slot].head &&
            !ARRAY_PUSH(copying->operations, copying->recent[slot]))
            return false;
    }
    call->call.repeats = 0;
    return true;
}

/*
 * Operations are held until their call comes. Otherwise the operations of a call that never ended
 * would go to the next child.
 */
static bool copy_record(struct copying *copying, struct spool_record record, bool is_sample)
{
    if (!(record.head & RECORD_CALL))
        return hold_operation(copying, &record);
    /* A timeline that was thinned has all of its long calls, and only some of the others. */
    int64_t shortest_ticks =
        MAX(fold_header(copying->fold)->shortest_folded_ticks, copying->child->header->rare_ticks);
    bool is_kept;
    if (is_sample)
        is_kept = sample_is_kept(&record, shortest_ticks);
    else
        is_kept = (int64_t)(record.head >> RECORD_KIND_BITS) >= shortest_ticks;
    if ((uint8_t)record.head == RECORD_RARE)
        return true;
    if (!record_is_call(&record) || !is_kept) {
        fold_header(copying->fold)->shortfalls |= SHORTFALL_CHILDREN_OFF_TIMELINE;
        copying->operations.count = 0;
        return true;
    }
    if (shortest_ticks > 0 && !spell_out_repeats(copying, &record))
        return false;
    if (is_sample)
        record.call.node = fold_places_sample(copying->places, copying->child, record.call.node);
    else
        record.call.node =
            fold_places_node(copying->places, copying->fold, copying->child, record.call.node);
    FOR_EACH (operation, copying->operations)
        if (!append(copying, operation))
            return false;
    copying->operations.count = 0;
    return append(copying, &record);
}

static bool copy_running_calls(struct copying *copying, const struct process_track *thread)
{
    copying->operations.count = 0;
    for (uint32_t depth = thread->depth; depth > 0; depth--) {
        const struct spool_frame *frame = &thread->frames[depth];
        if (frame->start_ticks > thread->end_ticks)
            continue;
        uint64_t duration_ticks = (uint64_t)(thread->end_ticks - frame->start_ticks);
        unsigned kind = frame->function & FRAME_CONTINUED ? RECORD_CONTINUED : RECORD_CALL;
        struct spool_record record = {
            .head = duration_ticks << RECORD_KIND_BITS | kind,
            .call = {.end_ticks = thread->end_ticks, .node = frame->node}};
        if (!copy_record(copying, record, false))
            return false;
    }
    return true;
}

static bool copy_thread(struct copying *copying, struct process *child,
                        const struct process_track *thread, int events_file)
{
    memset(copying->recent, 0, sizeof copying->recent);
    track_records_start(&copying->reader, child, thread, events_file);
    const struct spool_record *records;
    for (size_t count; (count = track_records_next(&copying->reader, &records));)
        for (size_t i = 0; i < count; i++)
            if (!copy_record(copying, records[i], thread->data.role == TRACK_SAMPLER))
                return false;
    return !copying->reader.has_failed && copy_running_calls(copying, thread);
}

bool fold_timeline_add(struct fold_timeline *timeline, struct fold *fold, struct process *child,
                       const struct fold_places *places, bool keeps)
{
    if (!add_tails(timeline, fold))
        return false;
    if (!keeps) {
        fold_header(fold)->shortfalls |= SHORTFALL_CHILDREN_OFF_TIMELINE;
        return true;
    }
    struct copying *copying = malloc(sizeof *copying);
    if (!copying)
        return false;
    copying->timeline = timeline;
    copying->fold = fold;
    copying->child = child;
    copying->places = places;
    memset(&copying->operations, 0, sizeof copying->operations);
    SCOPED_FILE events_file = track_records_open_file(child);
    bool copied = true;
    for (size_t i = 0; i < child->tracks.count && copied; i++) {
        copying->number = places->tracks[i];
        copied = copy_thread(copying, child, &child->tracks.items[i], events_file);
    }
    free(copying->operations.items);
    free(copying);
    return copied;
}

void fold_timeline_free(struct fold_timeline *timeline)
{
    FOR_EACH (tail, timeline->tails)
        free(*tail);
    free(timeline->tails.items);
}
