#include "lib/spool/thinning.h"

#include "common/compiler.h"
#include "format/kinds.h"
#include "lib/spool/digest.h"

#include <sys/param.h>

/* So many records are kept on either side of a rare communication, for the rest of its exchange. */
enum { NEIGHBOURS = 24 };

/* The pause of a path's first call. */
#define ENDLESS_TICKS (INT64_C(1) << 55)

struct thinned_track {
    ARRAY(struct spool_record) operations; /* whose call has yet to come */
    bool owes_call;                        /* the output ends with operations of the next call */
    int64_t quota_left;
    int64_t next_anchor_ticks;
    int64_t last_end_ticks;
    int64_t neighbours_left;
    int octave; /* of the latest rare call */

    struct spool_record hole; /* its head is 0 while none is open */
    struct digest digest;
    struct slot {
        struct spool_record operation;
        int64_t dropped; /* repeats that the digest does not have yet */
        uint32_t node;   /* of the dropped repeats */
        bool is_unwritten;
    } slots[SPOOL_REPEAT_SLOTS];
    uint8_t busy_slots[SPOOL_REPEAT_SLOTS]; /* that the open hole has touched */
    size_t busy_count;
    bool is_busy[SPOOL_REPEAT_SLOTS];
};

static struct thinned_track *track_at(struct thinning *thinning, uint32_t number)
{
    while (thinning->tracks.count <= number)
        if (!ARRAY_PUSH(thinning->tracks, NULL))
            return NULL;
    struct thinned_track **track = &thinning->tracks.items[number];
    if (!*track) {
        *track = calloc(1, sizeof **track);
        if (*track)
            (*track)->quota_left = thinning->quota;
    }
    return *track;
}

static void put(struct thinning *thinning, struct spool_record record)
{
    thinning->out_of_memory |= !ARRAY_PUSH(thinning->output, record);
}

static uint32_t slot_of(const struct spool_record *operation)
{
    const uint32_t *words = operation->operation.words;
    return spool_repeat_slot(operation->head, words[0], words[1], words[2]);
}

ALWAYS_INLINE struct slot *touch_slot(struct thinned_track *track, uint32_t number)
{
    if (UNLIKELY(!track->is_busy[number])) {
        track->is_busy[number] = true;
        track->busy_slots[track->busy_count++] = (uint8_t)number;
    }
    return &track->slots[number];
}

static void digest_operation(struct thinned_track *track, const struct spool_record *operation,
                             uint32_t node, int64_t times)
{
    if (digest_add(&track->digest, operation, node, times))
        track->hole.call.node = node;
}

static void settle_slot(struct thinned_track *track, struct slot *slot)
{
    if (slot->dropped)
        digest_operation(track, &slot->operation, slot->node, slot->dropped);
    slot->dropped = 0;
}

static void close_hole(struct thinning *thinning, struct thinned_track *track)
{
    if (!track->hole.head)
        return;
    for (size_t i = 0; i < track->busy_count; i++) {
        struct slot *slot = &track->slots[track->busy_slots[i]];
        settle_slot(track, slot);
        if (slot->is_unwritten)
            put(thinning, slot->operation);
        slot->is_unwritten = false;
        track->is_busy[track->busy_slots[i]] = false;
    }
    track->busy_count = 0;
    FOR_EACH (record, track->digest.records)
        put(thinning, *record);
    track->hole.call.end_ticks = track->last_end_ticks;
    put(thinning, track->hole);
    track->hole = (struct spool_record){0};
    thinning->largest_digest = MAX(thinning->largest_digest, track->digest.records.count);
    thinning->out_of_memory |= track->digest.out_of_memory;
    digest_clear(&track->digest);
}

/* Before a hole record, an operation without a correlation id only fills its slot. */
static void drop_operations(struct thinned_track *track, uint32_t node, bool are_of_hole)
{
    FOR_EACH (operation, track->operations) {
        bool has_slot = !operation->operation.correlation;
        if (has_slot) {
            struct slot *slot = touch_slot(track, slot_of(operation));
            settle_slot(track, slot);
            slot->operation = *operation;
            slot->is_unwritten = true;
        }
        if (!has_slot || !are_of_hole)
            digest_operation(track, operation, node, 1);
    }
    track->operations.count = 0;
}

ALWAYS_INLINE uint32_t repeats_of(const struct spool_record *call)
{
    return (uint8_t)call->head == RECORD_POLLS ? 0 : call->call.repeats;
}

ALWAYS_INLINE void drop_call(struct thinned_track *track, const struct spool_record *call)
{
    if (track->operations.count)
        drop_operations(track, call->call.node, false);
    for (uint32_t repeats = repeats_of(call); repeats; repeats >>= 8) {
        struct slot *slot = touch_slot(track, repeats & 0xff);
        if (UNLIKELY(slot->node != call->call.node) &&
            operation_kind((uint8_t)slot->operation.head)->time_class == CLASS_IO)
            settle_slot(track, slot);
        slot->node = call->call.node;
        slot->dropped++;
    }
    track->hole.head = (track->hole.head | RECORD_HOLE) + (1 << RECORD_KIND_BITS);
}

static void join_hole(struct thinned_track *track, const struct spool_record *hole)
{
    drop_operations(track, hole->call.node, true);
    track->hole.head = (track->hole.head | RECORD_HOLE) + (hole->head - RECORD_HOLE);
    track->last_end_ticks = hole->call.end_ticks;
    track->quota_left = 0;
}

static void keep_operations(struct thinning *thinning, struct thinned_track *track)
{
    close_hole(thinning, track);
    FOR_EACH (operation, track->operations) {
        put(thinning, *operation);
        digest_note_kept(&track->digest, operation);
        if (!operation->operation.correlation)
            track->slots[slot_of(operation)].operation = *operation;
    }
    track->operations.count = 0;
}

static void keep_call(struct thinning *thinning, struct thinned_track *track,
                      const struct spool_record *call, int64_t pause_ticks)
{
    size_t before = thinning->output.count;
    bool is_in_stretch = track->quota_left > 0;
    track->quota_left -= (int64_t)track->operations.count + 1;
    keep_operations(thinning, track);
    if (pause_ticks > 0) {
        track->octave = THINNING_OCTAVES - 1 - __builtin_clzll((uint64_t)pause_ticks);
        put(thinning,
            (struct spool_record){.head = (uint64_t)pause_ticks << RECORD_KIND_BITS | RECORD_RARE,
                                  .call = {.end_ticks = call->call.end_ticks}});
    }
    put(thinning, *call);
    track->owes_call = false;
    if (pause_ticks == ENDLESS_TICKS)
        return;
    if (is_in_stretch)
        thinning->rare_records[track->octave] += pause_ticks > 0;
    else
        thinning->rare_records[track->octave] += (int64_t)(thinning->output.count - before);
}

/* The call that ends at `end_ticks` is the first after an anchor. */
static void begin_stretch(struct thinning *thinning, struct thinned_track *track, int64_t end_ticks)
{
    if (track->quota_left <= 0) {
        close_hole(thinning, track);
        put(thinning, (struct spool_record){.head = RECORD_STRETCH,
                                            .call = {.end_ticks = track->last_end_ticks}});
    }
    track->quota_left = thinning->quota;
    track->next_anchor_ticks = anchors_after(&thinning->anchors, end_ticks);
}

static COLD bool cover_node(struct thinning *thinning, size_t place)
{
    size_t more = place + 1 - thinning->last_end_ticks.count;
    if (!ARRAY_RESERVE(thinning->last_end_ticks, more)) {
        thinning->out_of_memory = true;
        return false;
    }
    memset(thinning->last_end_ticks.items + thinning->last_end_ticks.count, 0,
           more * sizeof(int64_t));
    thinning->last_end_ticks.count += more;
    return true;
}

/* The time since the last call on the same path ended, or the call's duration if that is longer. */
ALWAYS_INLINE int64_t measure_pause(struct thinning *thinning, const struct spool_record *call)
{
    size_t place = call->call.node / sizeof(struct spool_node);
    if (UNLIKELY(place >= thinning->last_end_ticks.count) && !cover_node(thinning, place))
        return 0;
    int64_t last_ticks = thinning->last_end_ticks.items[place];
    thinning->last_end_ticks.items[place] = call->call.end_ticks;
    if (UNLIKELY(!last_ticks))
        return ENDLESS_TICKS;
    return MAX(call->call.end_ticks - last_ticks, (int64_t)(call->head >> RECORD_KIND_BITS));
}

/* A slot may change before the call repeats it, so this is only a good guess. */
static bool seems_to_communicate(const struct thinned_track *track,
                                 const struct spool_record *records, size_t call)
{
    size_t before = call;
    if (before && (uint8_t)records[before - 1].head == RECORD_RARE)
        before--;
    uint8_t kind;
    if (repeats_of(&records[call]))
        kind = (uint8_t)track->slots[repeats_of(&records[call]) & 0xff].operation.head;
    else if (before && !(records[before - 1].head & RECORD_CALL))
        kind = (uint8_t)records[before - 1].head;
    else
        return false;
    return !kind || operation_kind(kind)->time_class == CLASS_COMMUNICATION;
}

/* Sets `pauses`: for a rare call its pause, for a neighbour of one -1, and for the rest 0. */
static void mark_rare_calls(struct thinning *thinning, struct thinned_track *track,
                            const struct spool_record *records, size_t count, bool are_thinned)
{
    int64_t *pauses = thinning->pauses;
    const int64_t rare_ticks = thinning->rare_ticks;
    size_t neighbours_end = (size_t)track->neighbours_left;
    for (size_t i = 0; i < count; i++) {
        pauses[i] = -(int64_t)(i < neighbours_end);
        if (!record_is_call(&records[i]))
            continue;
        int64_t pause_ticks = 0;
        if (!are_thinned)
            pause_ticks = measure_pause(thinning, &records[i]);
        else if (i && (uint8_t)records[i - 1].head == RECORD_RARE)
            pause_ticks = (int64_t)(records[i - 1].head >> RECORD_KIND_BITS);
        if (LIKELY(pause_ticks < rare_ticks))
            continue;
        pauses[i] = MIN(pause_ticks, ENDLESS_TICKS);
        if (!seems_to_communicate(track, records, i))
            continue;
        for (size_t near = i - MIN(i, NEIGHBOURS); near < i; near++)
            if (!pauses[near])
                pauses[near] = -1;
        neighbours_end = i + 1 + NEIGHBOURS;
    }
    track->neighbours_left = MAX((int64_t)neighbours_end - (int64_t)count, 0);
}

void thinning_add(struct thinning *thinning, uint32_t number, const struct spool_record *records,
                  size_t count, bool are_thinned)
{
    struct thinned_track *track = track_at(thinning, number);
    if (!track) {
        thinning->out_of_memory = true;
        return;
    }
    track->digest.folds_tags = thinning->folds_tags;
    if (!track->next_anchor_ticks || track->next_anchor_ticks == INT64_MAX)
        track->next_anchor_ticks = anchors_after(&thinning->anchors, track->last_end_ticks);
    mark_rare_calls(thinning, track, records, count, are_thinned);
    for (size_t i = 0; i < count; i++) {
        const struct spool_record *record = &records[i];
        if (!(record->head & RECORD_CALL)) {
            thinning->out_of_memory |= !ARRAY_PUSH(track->operations, *record);
        } else if (LIKELY(record_is_call(record))) {
            if (UNLIKELY(record->call.end_ticks >= track->next_anchor_ticks))
                begin_stretch(thinning, track, record->call.end_ticks);
            if (track->quota_left > 0 || thinning->pauses[i] || track->owes_call)
                keep_call(thinning, track, record, thinning->pauses[i]);
            else
                drop_call(track, record);
            track->last_end_ticks = record->call.end_ticks;
        } else if ((uint8_t)record->head == RECORD_HOLE) {
            join_hole(track, record);
        }
    }
}

void thinning_flush(struct thinning *thinning, uint32_t number)
{
    if (number >= thinning->tracks.count)
        return;
    struct thinned_track *track = thinning->tracks.items[number];
    if (!track)
        return;
    track->owes_call |= track->operations.count > 0;
    keep_operations(thinning, track);
}

void thinning_restart(struct thinning *thinning)
{
    FOR_EACH (track, thinning->tracks) {
        if (!*track)
            continue;
        free((*track)->operations.items);
        digest_free(&(*track)->digest);
        free(*track);
    }
    thinning->tracks.count = 0;
    memset(thinning->rare_records, 0, sizeof thinning->rare_records);
    thinning->largest_digest = 0;
}
