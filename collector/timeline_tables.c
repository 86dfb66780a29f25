/* This file turns the spool's records into the timeline, its operations and their envelopes. */
#include "collector/hole_tables.h"
#include "collector/rank_tables.h"
#include "collector/track_records.h"
#include "collector/unwatched_kernels.h"
#include "common/file.h"
#include "common/hash.h"

#include <sys/param.h>

/*
 * An envelope that recurs while it is still in one of these slots shares a row. To find all repeats
 * would need memory without bound.
 */
enum { ENVELOPE_SLOTS = 1 << 13, ENVELOPE_WAYS = 2 };
enum { CALL_BITS = 8, MOST_REPEATS = 4 };
enum { ROUNDING_NS = 2 }; /* a duration is the difference of two rounded times */

struct known_envelope {
    struct spool_record record; /* with its correlation id cleared */
    int64_t row;
};

/*
 * A call path with the operations that it repeats, and what the tables got for them the last time.
 */
struct known_call {
    uint64_t key;
    uint64_t generation;
    int64_t node;
    int64_t operations;
    int64_t envelopes[MOST_REPEATS];
};

struct walk {
    const struct rank *rank;
    struct process *process;
    struct table *tables;
    int64_t first_node;
    int64_t first_thread;
    int64_t envelopes;
    struct thread_rows rows;
    bool wants_events;
    bool wants_operations;
    bool of_sampler;
    bool of_nccl;
    ARRAY(struct spool_record) pending; /* operations whose call has yet to come */
    struct known_envelope known[ENVELOPE_SLOTS][ENVELOPE_WAYS];
    struct known_envelope recent[SPOOL_REPEAT_SLOTS]; /* a row is -1 until it has been looked up */
    struct known_call calls[1 << CALL_BITS];
    uint64_t generation; /* of `recent` */
    struct track_records reader;
    struct table_batch events;
    struct table_batch operations;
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
              [ENVELOPES_bytes] = {(int64_t)record.head >> RECORD_KIND_BITS});
    return ways[0].row;
}

ALWAYS_INLINE void add_operation_row(struct walk *walk, int64_t envelope, uint32_t correlation)
{
    struct table_batch *batch = &walk->operations;
    size_t row = batch->rows;
    batch->numbers[OPERATIONS_envelope][row] = envelope;
    batch->numbers[OPERATIONS_request][row] = correlation;
    if (UNLIKELY((batch->rows = row + 1) == TABLE_BATCH_ROWS))
        table_add_batch(&walk->tables[TABLE_OPERATIONS], batch);
}

/*
 * Adds a call's operations, first the pending ones and then those that it repeats. Returns their
 * number.
 */
ALWAYS_INLINE size_t add_operations(struct walk *walk, size_t count, uint32_t repeats)
{
    for (size_t i = 0; i < count && walk->wants_operations; i++)
        add_operation_row(walk, envelope_row(walk, walk->pending.items[i]),
                          walk->pending.items[i].operation.correlation);
    if (!repeats)
        return count;
    for (int shift = (31 - __builtin_clz(repeats)) & ~7; shift >= 0; shift -= 8) {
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

ALWAYS_INLINE void set_event(struct table_batch *batch, size_t row, int64_t start_ns,
                             int64_t end_ns, int64_t node, int64_t calls, int64_t operations)
{
    batch->numbers[TIMELINE_start_ns][row] = start_ns;
    batch->numbers[TIMELINE_duration_ns][row] = end_ns - start_ns;
    batch->numbers[TIMELINE_node][row] = node;
    batch->numbers[TIMELINE_calls][row] = calls;
    batch->numbers[TIMELINE_operations][row] = operations;
}

ALWAYS_INLINE void add_event_row(struct walk *walk, int32_t node, int64_t start_ticks,
                                 int64_t end_ticks, int64_t calls, size_t operations)
{
    walk->rows.events++;
    walk->rows.operations += (int64_t)operations;
    if (!walk->wants_events)
        return;
    set_event(&walk->events, walk->events.rows, rank_time_ns(walk->rank, start_ticks),
              rank_time_ns(walk->rank, end_ticks), walk->first_node + node, calls,
              (int64_t)operations);
    if (UNLIKELY(++walk->events.rows == TABLE_BATCH_ROWS))
        table_add_batch(&walk->tables[TABLE_TIMELINE], &walk->events);
}

ALWAYS_INLINE void add_event(struct walk *walk, uint32_t node_offset, int64_t start_ticks,
                             int64_t end_ticks, int64_t calls, uint32_t repeats)
{
    int32_t node = process_node_at(walk->process, node_offset);
    size_t operations = walk->pending.count;
    walk->pending.count = 0;
    if (node < 0 || start_ticks > end_ticks || start_ticks < walk->process->header->first.ticks)
        return;
    if (end_ticks - start_ticks < walk->process->shortest_listed_ticks ||
        rank_duration_ns(walk->rank, end_ticks - start_ticks) <
            unwatched_kernels_shortest_listed_ns(walk->process, node))
        return;
    add_event_row(walk, node, start_ticks, end_ticks, calls,
                  add_operations(walk, operations, repeats));
}

static void add_sample(struct walk *walk, const struct spool_record *record)
{
    uint64_t place = map_get(&walk->process->sample_by_offset, record->call.node);
    int32_t node = -1;
    if (place)
        node = walk->process->samples.items[place - 1].node;
    int64_t duration_ticks = (int64_t)(record->head >> RECORD_KIND_BITS);
    if (node >= 0 && sample_is_kept(record, walk->process->shortest_listed_ticks))
        TABLE_ADD(&walk->tables[TABLE_SAMPLES], SAMPLES,
                  [SAMPLES_start_ns] = {rank_time_ns(walk->rank,
                                                     record->call.end_ticks - duration_ticks)},
                  [SAMPLES_duration_ns] = {rank_duration_ns(walk->rank, duration_ticks)},
                  [SAMPLES_node] = {walk->first_node + node});
}

ALWAYS_INLINE uint64_t key_of(const struct spool_record *call)
{
    return (uint64_t)call->call.repeats << 32 | call->call.node;
}

ALWAYS_INLINE struct known_call *known_call_of(struct walk *walk, uint64_t key)
{
    return &walk->calls[key * HASH_MULTIPLIER >> (64 - CALL_BITS)];
}

static void add_call(struct walk *walk, const struct spool_record *record, uint8_t kind)
{
    bool only_repeats = !walk->pending.count;
    struct thread_rows before = walk->rows;
    uint32_t calls = kind == RECORD_CALL;
    uint32_t repeats = record->call.repeats;
    if (kind == RECORD_POLLS) {
        calls = record->call.polls;
        repeats = 0;
    }
    add_event(walk, record->call.node, record_start_ticks(record), record->call.end_ticks, calls,
              repeats);
    if (kind != RECORD_CALL || !only_repeats || walk->rows.events == before.events)
        return;
    if (walk->process->shortest_listed_ticks ||
        unwatched_kernels_shortest_listed_ns(walk->process,
                                             process_node_at(walk->process, record->call.node)))
        return;
    struct known_call *known = known_call_of(walk, key_of(record));
    *known = (struct known_call){.key = key_of(record),
                                 .generation = walk->generation,
                                 .node = walk->first_node +
                                         process_node_at(walk->process, record->call.node)};
    for (int shift = 8 * (MOST_REPEATS - 1); shift >= 0; shift -= 8) {
        const struct known_envelope *repeated = &walk->recent[record->call.repeats >> shift & 0xff];
        if (repeated->record.head)
            known->envelopes[known->operations++] = repeated->row;
    }
}

/*
 * Most calls differ from an earlier call only in their times. This takes as many such calls as come
 * first and fit the batches. Sizing needs no rows for them, since only a duration can be of a new
 * size.
 */
ALWAYS_INLINE size_t add_known_calls(struct walk *walk, const struct spool_record *records,
                                     size_t count, bool writes_events, bool writes_operations)
{
    struct table_batch *events = &walk->events;
    struct table_batch *operations = &walk->operations;
    const struct clock_map clock = walk->rank->clock;
    const int64_t first_ticks = walk->process->header->first.ticks;
    const uint64_t generation = walk->generation;
    const size_t first_event = events->rows;
    const size_t first_operation = operations->rows;
    size_t done = 0;
    size_t operation = first_operation;
    uint64_t longest_head = 0;
    for (; done < count && (!writes_events || first_event + done < TABLE_BATCH_ROWS - 1) &&
           (!writes_operations || operation < TABLE_BATCH_ROWS - MOST_REPEATS);
         done++) {
        const struct spool_record *record = &records[done];
        const struct known_call *known = known_call_of(walk, key_of(record));
        int64_t start_ticks = record_start_ticks(record);
        int64_t end_ticks = record->call.end_ticks;
        if (UNLIKELY((uint8_t)record->head != RECORD_CALL || known->key != key_of(record) ||
                     known->generation != generation || start_ticks < first_ticks ||
                     start_ticks > end_ticks))
            break;
        longest_head = MAX(record->head, longest_head);
        if (writes_events)
            set_event(events, first_event + done, clock_map_apply(&clock, start_ticks),
                      clock_map_apply(&clock, end_ticks), known->node, 1, known->operations);
        if (writes_operations) {
            memcpy(&operations->numbers[OPERATIONS_envelope][operation], known->envelopes,
                   sizeof known->envelopes);
            memset(&operations->numbers[OPERATIONS_request][operation], 0, sizeof known->envelopes);
        }
        operation += (size_t)known->operations;
    }
    if (writes_events)
        events->rows += done;
    if (writes_operations)
        operations->rows = operation;
    walk->rows.events += (int64_t)done;
    walk->rows.operations += (int64_t)(operation - first_operation);
    struct table *timeline = &walk->tables[TABLE_TIMELINE];
    if (!writes_events && !writes_operations && timeline->phase == TABLE_SIZING && done) {
        timeline->rows += (int64_t)done;
        walk->tables[TABLE_OPERATIONS].rows += (int64_t)(operation - first_operation);
        extent_include(&timeline->extents[TIMELINE_duration_ns], 0);
        extent_include(&timeline->extents[TIMELINE_duration_ns],
                       rank_duration_ns(walk->rank, (int64_t)(longest_head >> RECORD_KIND_BITS)) +
                           ROUNDING_NS);
    }
    return done;
}

static size_t add_any_known_calls(struct walk *walk, const struct spool_record *records,
                                  size_t count)
{
    bool events = walk->tables[TABLE_TIMELINE].phase == TABLE_WRITING;
    bool operations = walk->tables[TABLE_OPERATIONS].phase == TABLE_WRITING;
    /* The flags are passed as constants, so that the compiler makes a loop for each case. */
    if (events && operations)
        return add_known_calls(walk, records, count, true, true);
    if (operations)
        return add_known_calls(walk, records, count, false, true);
    if (events)
        return add_known_calls(walk, records, count, true, false);
    return add_known_calls(walk, records, count, false, false);
}

static bool add_operation(struct walk *walk, const struct spool_record *record)
{
    struct spool_record operation = *record;
    struct spool_envelope *envelope = &operation.operation.envelope;
    if (UNLIKELY(walk->of_nccl))
        envelope->peer = process_nccl_peer(walk->process, envelope->communicator, envelope->peer);
    const uint32_t *words = record->operation.words;
    if (!record->operation.correlation) {
        walk->recent[spool_repeat_slot(record->head, words[0], words[1], words[2])] =
            (struct known_envelope){operation, -1};
        walk->generation++;
    }
    return ARRAY_PUSH(walk->pending, operation);
}

/* Whether the node's accesses to a file are collective, as the replay will judge its kept calls. */
static bool accesses_collectively(const struct process *process, uint32_t node_offset)
{
    int32_t node = process_node_at(process, node_offset);
    if (node < 0)
        return false;
    const struct spool_function *function =
        process->functions.items[process->nodes.items[node].data->function].record;
    uint32_t traits = function_traits(function->kind, function->text);
    return (traits & (TRAIT_COLLECTIVE | TRAIT_ENDS_REQUEST)) == TRAIT_COLLECTIVE;
}

/*
 * Turns one of the operations before a hole into an operation for the trace. Returns false if the
 * trace gets none.
 */
static bool translate_digest(const struct process *process, struct spool_record *record)
{
    uint8_t kind = (uint8_t)record->head;
    struct spool_envelope *envelope = &record->operation.envelope;
    if (!record->operation.correlation)
        return false;
    if (!operation_is(kind, TRAIT_SKIPPED)) {
        if (kind == OPERATION_CANCELLED)
            record->head = OPERATION_CANCELLED;
        else
            record->head = OPERATION_RELEASED;
        return true;
    }
    record->operation.correlation = 0;
    if (kind != OPERATION_SKIPPED_COLLECTIVES || envelope->peer == PEER_NONE)
        return true;
    uint32_t node_offset = (uint32_t)envelope->peer;
    envelope->peer = PEER_NONE;
    return accesses_collectively(process, node_offset);
}

/* The counts of a hole go to an empty piece of one of the calls that it has dropped. */
static void add_digest(struct walk *walk, const struct spool_record *hole)
{
    const struct process *process = walk->process;
    size_t count = 0;
    FOR_EACH (operation, walk->pending)
        if (translate_digest(process, operation))
            walk->pending.items[count++] = *operation;
    walk->pending.count = count;
    int32_t node = process_node_at(process, hole->call.node);
    if (count && node >= 0 &&
        process_communicates(process, process->nodes.items[node].data->function))
        add_event(walk, hole->call.node, hole->call.end_ticks, hole->call.end_ticks, 0, 0);
    walk->pending.count = 0;
}

static bool add_records(struct walk *walk, const struct spool_record *records, size_t count)
{
    bool well = true;
    for (size_t i = 0; i < count && well; i++) {
        if ((uint8_t)records[i].head == RECORD_CALL && !walk->pending.count &&
            (i += add_any_known_calls(walk, records + i, count - i)) == count)
            break;
        uint8_t kind = (uint8_t)records[i].head;
        if (kind == RECORD_HOLE)
            add_digest(walk, &records[i]);
        else if (walk->of_sampler && kind == RECORD_CALL)
            add_sample(walk, &records[i]);
        else if (walk->of_sampler)
            continue;
        else if (record_is_call(&records[i]))
            add_call(walk, &records[i], kind);
        else if (kind && !(kind & RECORD_CALL))
            well = add_operation(walk, &records[i]);
    }
    return well;
}

static bool add_track(struct walk *walk, const struct process_track *track, int events_file)
{
    struct process *process = walk->process;
    walk->of_sampler = track->data.role == TRACK_SAMPLER;
    walk->of_nccl = strcmp(process_text(process, track->data.name), NCCL_TRACK_NAME) == 0;
    bool wants_calls = walk->of_sampler || walk->wants_operations || walk->wants_events;
    bool wants_holes =
        walk->rank->shortest_stall_ns && (walk->tables[TABLE_HOLES].phase != TABLE_IDLE ||
                                          walk->tables[TABLE_STALLS].phase != TABLE_IDLE);
    if (!wants_calls && !wants_holes)
        return true;
    struct hole_rows holes = {.rank = walk->rank,
                              .process = process,
                              .tables = walk->tables,
                              .thread = walk->first_thread + (track - process->tracks.items)};
    bool well = true;
    memset(walk->recent, 0, sizeof walk->recent);
    walk->generation++;
    track_records_start(&walk->reader, process, track, events_file);
    const struct spool_record *records;
    while (well) {
        size_t count = track_records_next(&walk->reader, &records);
        if (!count)
            break;
        if (wants_calls)
            well = add_records(walk, records, count);
        if (wants_holes)
            hole_rows_add(&holes, records, count);
    }
    hole_rows_finish(&holes);
    walk->rows.dropped_events = walk->of_sampler ? 0 : holes.all_events;
    walk->pending.count = 0;
    for (uint32_t depth = track->depth; depth > 0; depth--)
        add_event(walk, track->frames[depth].node, track->frames[depth].start_ticks,
                  track->end_ticks, !(track->frames[depth].function & FRAME_CONTINUED), 0);
    table_add_batch(&walk->tables[TABLE_TIMELINE], &walk->events);
    table_add_batch(&walk->tables[TABLE_OPERATIONS], &walk->operations);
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
        walk->wants_events = tables[TABLE_TIMELINE].phase != TABLE_IDLE;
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
        walk->first_thread += (int64_t)walk->process->tracks.count;
    }
    tables[TABLE_TIMELINE].failed |= !well;
    if (walk)
        free(walk->pending.items);
    free(walk);
}
