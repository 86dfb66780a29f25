/* Turns the spool's records into the timeline, its operations and their envelopes. */
#include "collector/device_sweep.h"
#include "collector/rank_tables.h"
#include "collector/track_records.h"
#include "common/file.h"
#include "common/hash.h"

/* Envelopes that recur within this many share a row; the rest would need memory without bound. */
enum { ENVELOPE_SLOTS = 1 << 13, ENVELOPE_WAYS = 2 };

struct known_envelope {
    struct spool_record record; /* with its correlation id cleared */
    int64_t row;
};

struct walk {
    const struct rank *rank;
    struct process *process;
    struct table *tables;
    int64_t first_node, envelopes;
    struct thread_rows rows;
    bool wants_operations, of_sampler, of_nccl;
    struct device_sweep *sweep;         /* of a main track that has devices */
    ARRAY(struct spool_record) pending; /* operations whose call has yet to come */
    struct known_envelope known[ENVELOPE_SLOTS][ENVELOPE_WAYS];
    struct known_envelope recent[SPOOL_REPEAT_SLOTS]; /* a row is -1 until it has been looked up */
    struct track_records reader;
};

static int64_t envelope_row(struct walk *walk, struct spool_record record)
{
    record.operation.correlation = 0;
    const uint32_t *words = record.operation.words;
    uint64_t key =
        (record.head * HASH_MULTIPLIER + ((uint64_t)words[0] << 32 | words[1])) * HASH_MULTIPLIER;
    struct known_envelope *ways =
        walk->known[((key + words[2]) * HASH_MULTIPLIER >> 40) % ENVELOPE_SLOTS];
    for (int i = 0; i < ENVELOPE_WAYS; i++)
        if (ways[i].record.head == record.head &&
            memcmp(&ways[i].record.operation, &record.operation, sizeof record.operation) == 0)
            return ways[i].row;
    memmove(ways + 1, ways, (ENVELOPE_WAYS - 1) * sizeof *ways);
    ways[0] = (struct known_envelope){record, walk->envelopes++};
    if (operation_is((uint8_t)record.head, TRAIT_SHAPE)) {
        TABLE_ADD(
            &walk->tables[TABLE_ENVELOPES], ENVELOPES, [ENVELOPES_kind] = {(uint8_t)record.head},
            [ENVELOPES_communicator] = {-1}, [ENVELOPES_peer] = {PEER_NONE},
            [ENVELOPES_tag] = {TAG_NONE}, [ENVELOPES_m] = {record.operation.shape.m},
            [ENVELOPES_n] = {record.operation.shape.n}, [ENVELOPES_k] = {record.operation.shape.k},
            [ENVELOPES_flops] = {(int64_t)(record.head >> RECORD_KIND_BITS) - 1});
        return ways[0].row;
    }
    uint32_t communicator = record.operation.envelope.communicator;
    bool named = communicator <= walk->process->communicators.count;
    TABLE_ADD(&walk->tables[TABLE_ENVELOPES], ENVELOPES, [ENVELOPES_kind] = {(uint8_t)record.head},
              [ENVELOPES_communicator] = {named ? (int64_t)communicator - 1 : -1},
              [ENVELOPES_peer] = {record.operation.envelope.peer},
              [ENVELOPES_tag] = {record.operation.envelope.tag},
              [ENVELOPES_bytes] = {(int64_t)(record.head >> RECORD_KIND_BITS)});
    return ways[0].row;
}

ALWAYS_INLINE void add_operation_row(struct walk *walk, int64_t envelope, uint32_t correlation)
{
    TABLE_ADD(&walk->tables[TABLE_OPERATIONS],
              OPERATIONS, [OPERATIONS_envelope] = {envelope}, [OPERATIONS_request] = {correlation});
}

/* Returns how many the call has: those that are pending, and then those that it repeats. */
ALWAYS_INLINE size_t add_operations(struct walk *walk, size_t count, uint32_t repeats)
{
    for (size_t i = 0; i < count && walk->wants_operations; i++)
        add_operation_row(walk, envelope_row(walk, walk->pending.items[i]),
                          walk->pending.items[i].operation.correlation);
    for (int shift = repeats ? (31 - __builtin_clz(repeats)) & ~7 : -1; shift >= 0; shift -= 8) {
        struct known_envelope *repeated = &walk->recent[repeats >> shift & 0xff];
        count += repeated->record.head != 0;
        if (!repeated->record.head || !walk->wants_operations)
            continue;
        if (repeated->row < 0)
            repeated->row = envelope_row(walk, repeated->record);
        add_operation_row(walk, repeated->row, 0);
    }
    return count;
}

ALWAYS_INLINE void add_event_row(struct walk *walk, int32_t node, int64_t start_ticks,
                                 int64_t end_ticks, int64_t calls, size_t operations)
{
    int64_t start_ns = rank_time_ns(walk->rank, start_ticks);
    TABLE_ADD(&walk->tables[TABLE_TIMELINE], TIMELINE, [TIMELINE_start_ns] = {start_ns},
              [TIMELINE_duration_ns] = {rank_time_ns(walk->rank, end_ticks) - start_ns},
              [TIMELINE_node] = {walk->first_node + node}, [TIMELINE_calls] = {calls},
              [TIMELINE_operations] = {(int64_t)operations});
    walk->rows.events++;
    walk->rows.operations += (int64_t)operations;
}

static void add_swept_event(void *context, const struct added_event *event)
{
    struct walk *walk = context;
    for (size_t i = 0; i < event->operation_count && walk->wants_operations; i++)
        add_operation_row(walk, envelope_row(walk, event->operations[i]),
                          event->operations[i].operation.correlation);
    add_event_row(walk, event->node, event->start_ticks, event->end_ticks, event->calls,
                  event->operation_count);
}

ALWAYS_INLINE void add_event(struct walk *walk, uint32_t node_offset, int64_t start_ticks,
                             int64_t end_ticks, int64_t calls, uint32_t repeats)
{
    int32_t node = process_node_at(walk->process, node_offset);
    /* The sweep gives NCCL's operations to the main track. */
    size_t operations = walk->of_nccl ? 0 : walk->pending.count;
    walk->pending.count = 0;
    if (node < 0 || start_ticks > end_ticks || start_ticks < walk->process->header->first.ticks)
        return;
    if (UNLIKELY(walk->sweep))
        device_sweep_pass(walk->sweep, node, start_ticks, end_ticks);
    add_event_row(walk, node, start_ticks, end_ticks, calls,
                  add_operations(walk, operations, repeats));
}

static void add_sample(struct walk *walk, const struct spool_record *record)
{
    uint64_t place = map_get(&walk->process->sample_by_offset, record->call.node);
    int32_t node = place ? walk->process->samples.items[place - 1].node : -1;
    int64_t duration_ticks = (int64_t)(record->head >> RECORD_KIND_BITS);
    if (node >= 0)
        TABLE_ADD(&walk->tables[TABLE_SAMPLES], SAMPLES,
                  [SAMPLES_start_ns] = {rank_time_ns(walk->rank,
                                                     record->call.end_ticks - duration_ticks)},
                  [SAMPLES_duration_ns] = {rank_duration_ns(walk->rank, duration_ticks)},
                  [SAMPLES_node] = {walk->first_node + node});
}

ALWAYS_INLINE void add_call(struct walk *walk, const struct spool_record *record, uint8_t kind)
{
    bool polls = kind == RECORD_POLLS;
    add_event(walk, record->call.node, record_start_ticks(record), record->call.end_ticks,
              polls ? record->call.polls : kind == RECORD_CALL, polls ? 0 : record->call.repeats);
}

static bool add_operation(struct walk *walk, const struct spool_record *record)
{
    const uint32_t *words = record->operation.words;
    if (!record->operation.correlation)
        walk->recent[spool_repeat_slot(record->head, words[0], words[1], words[2])] =
            (struct known_envelope){*record, -1};
    return ARRAY_PUSH(walk->pending, *record);
}

static bool add_records(struct walk *walk, const struct spool_record *records, size_t count)
{
    bool well = true;
    for (const struct spool_record *record = records; record < records + count && well; record++) {
        uint8_t kind = (uint8_t)record->head;
        if (walk->of_sampler)
            add_sample(walk, record);
        else if (record_is_call(record))
            add_call(walk, record, kind);
        else if (kind && !(kind & RECORD_CALL))
            well = add_operation(walk, record);
    }
    return well;
}

static bool add_track(struct walk *walk, const struct process_track *track, int events_file)
{
    struct process *process = walk->process;
    walk->of_sampler = track->data.role == TRACK_SAMPLER;
    walk->of_nccl = strcmp(process_text(process, track->data.name), NCCL_TRACK_NAME) == 0;
    if (!walk->of_sampler && !walk->wants_operations &&
        walk->tables[TABLE_TIMELINE].phase == TABLE_IDLE)
        return true;
    bool well = !process->nccl_members || track != process_main_track(process) ||
                (walk->sweep = device_sweep_open(process, events_file,
                                                 (struct sweep_observer){walk, add_swept_event}));
    memset(walk->recent, 0, sizeof walk->recent);
    track_records_start(&walk->reader, process, track, events_file);
    const struct spool_record *records;
    for (size_t count; well && (count = track_records_next(&walk->reader, &records));)
        well = add_records(walk, records, count);
    walk->pending.count = 0;
    for (uint32_t depth = track->depth; depth > 0; depth--)
        add_event(walk, track->frames[depth].node, track->frames[depth].start_ticks,
                  track->end_ticks, !(track->frames[depth].function & FRAME_CONTINUED), 0);
    well &= !walk->sweep || device_sweep_close(walk->sweep, &(int64_t){0});
    walk->sweep = NULL;
    return well && !walk->reader.has_failed;
}

void rank_rows_of_timeline(const struct rank *rank, struct table *tables)
{
    if (!rank->processes.count || !rank->processes.items[0].header->keeps_timeline)
        return;
    struct walk *walk = calloc(1, sizeof *walk);
    bool well = walk;
    struct thread_rows *rows = rank->rows_by_thread;
    for (size_t p = 0; p < rank->processes.count && well; p++) {
        walk->rank = rank;
        walk->process = &rank->processes.items[p];
        walk->tables = tables;
        walk->wants_operations = tables[TABLE_OPERATIONS].phase != TABLE_IDLE ||
                                 tables[TABLE_ENVELOPES].phase != TABLE_IDLE;
        SCOPED_FILE events_file = track_records_open_file(walk->process);
        for (size_t i = 0; i < walk->process->tracks.count && well; i++) {
            walk->rows = (struct thread_rows){0};
            well = add_track(walk, &walk->process->tracks.items[i], events_file);
            if (tables[TABLE_TIMELINE].phase == TABLE_SIZING)
                *rows++ = walk->rows;
        }
        walk->first_node += (int64_t)walk->process->nodes.count;
    }
    tables[TABLE_TIMELINE].failed |= !well;
    if (walk)
        free(walk->pending.items);
    free(walk);
}
