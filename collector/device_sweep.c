#include "collector/device_sweep.h"

#include "collector/track_records.h"

#include <sys/param.h>

/* A call that issues work waits too if it lasts this long, as it does when the queue is full. */
enum { LONG_CALL_NS = 100000, SHORTEST_LISTED_NS = 50000, MOST_DEVICES = 64 };

/* One of the tracks of a device, at the event that is running or is next. */
struct row {
    struct track_records reader;
    const struct spool_record *next, *end;
    int32_t node; /* -1 once the track has ended */
    int64_t start_ticks, end_ticks;
    bool is_running, is_work;
    uint32_t device, call; /* the second is the function of NCCL's call, or 0 */
    size_t operation_count;
    struct spool_record operations[2];
};

struct added_node {
    struct spool_node data;
    int32_t index;
};

struct device_sweep {
    struct process *process;
    struct sweep_observer observer;
    uint32_t main_track, work_function;
    struct map calls; /* by the hash of their name, and then by their transfers' number */
    ARRAY(struct row *) rows;
    int64_t long_ticks, listed_ticks;
    bool has_failed;

    int64_t now_ticks, due_ticks;      /* nothing begins or ends on a device before the second */
    const struct row *work, *transfer; /* the running ones that count, or NULL */
    bool has_begun, is_idle;
    int32_t last_host;
    int64_t hidden_ticks, idle_ticks;
    struct device {
        int running;
        int64_t first_ticks, since_ticks, last_ticks, busy_ticks;
    } devices[MOST_DEVICES];

    /* The pieces that will share an event, under the node of the longest. */
    struct added_event run;
    int64_t longest_ticks;
    const struct row *run_transfer;
};

/* What the thread does while the sweep advances. */
struct host {
    int32_t node;
    bool waits;
    int64_t latest_ticks; /* for an added event, which must not fall within a call of MPI */
};

static struct process_node *node_at(const struct device_sweep *sweep, int32_t index)
{
    return &sweep->process->nodes.items[index];
}

/* `explains` is the node of the device's work, or -1. */
static int32_t find_node(struct device_sweep *sweep, int32_t parent, uint32_t function,
                         uint32_t site, int32_t explains)
{
    struct process *process = sweep->process;
    uint64_t key =
        hash_add(hash_add((uint64_t)(uint32_t)parent << 32 | (uint32_t)explains, function), site);
    struct added_node *added = map_find_or_make(&process->device_nodes, key, sizeof *added);
    if (added && !added->data.function && ARRAY_RESERVE(process->nodes, 1)) {
        added->data.function = process_use_function(process, function);
        if (explains >= 0)
            added->data.parent =
                (uint32_t)((char *)node_at(sweep, explains)->data - process->bytes);
        added->index = (int32_t)process->nodes.count;
        process->nodes.items[process->nodes.count++] = (struct process_node){
            &added->data, parent, sweep->main_track, site, .has_origin = explains >= 0};
    }
    sweep->has_failed |= !added || !added->data.function;
    return added && added->data.function ? added->index : -1;
}

static uint32_t call_of(struct device_sweep *sweep, uint32_t transfer)
{
    if (!map_get(&sweep->calls, transfer)) {
        const char *name = sweep->process->functions.items[transfer].record->text;
        uint64_t call = map_get(&sweep->calls, hash_bytes(0, name, strcspn(name, " ")));
        sweep->has_failed |= !map_put(&sweep->calls, transfer, call | UINT64_C(1) << 32);
    }
    return (uint32_t)map_get(&sweep->calls, transfer);
}

static void read_event(struct device_sweep *sweep, struct row *row)
{
    row->node = -1;
    row->is_running = false;
    row->operation_count = 0;
    while (row->node < 0) {
        if (row->next == row->end) {
            size_t count = track_records_next(&row->reader, &row->next);
            sweep->has_failed |= row->reader.has_failed;
            if (!count)
                return;
            row->end = row->next + count;
        }
        const struct spool_record *record = row->next++;
        if (!record_is_call(record)) {
            if (row->operation_count < COUNT_OF(row->operations))
                row->operations[row->operation_count++] = *record;
            continue;
        }
        row->node = process_node_at(sweep->process, record->call.node);
        row->start_ticks = MAX(record_start_ticks(record), sweep->process->header->first.ticks);
        row->end_ticks = MIN(MAX(record->call.end_ticks, row->start_ticks), INT64_MAX - 1);
    }
    uint32_t function = node_at(sweep, row->node)->data->function;
    row->is_work = process_kind(sweep->process, function) != FUNCTION_TRANSFER;
    row->call = row->is_work ? 0 : call_of(sweep, function);
}

static int64_t due_ticks_of(const struct row *row)
{
    return row->node < 0 ? INT64_MAX : row->is_running ? row->end_ticks : row->start_ticks;
}

/* A wait lasts until the last kernel ends. Of NCCL's operations, the first to end is awaited first.
 */
static struct row *survey(struct device_sweep *sweep)
{
    struct row *due = NULL;
    sweep->work = sweep->transfer = NULL;
    sweep->due_ticks = INT64_MAX;
    sweep->is_idle = sweep->has_begun;
    FOR_EACH (each, sweep->rows) {
        struct row *row = *each;
        if (due_ticks_of(row) < sweep->due_ticks)
            sweep->due_ticks = due_ticks_of(due = row);
        if (!row->is_running)
            continue;
        sweep->is_idle = false;
        if (row->is_work && (!sweep->work || row->end_ticks > sweep->work->end_ticks))
            sweep->work = row;
        if (row->call && (!sweep->transfer || row->end_ticks < sweep->transfer->end_ticks))
            sweep->transfer = row;
    }
    sweep->is_idle &= due != NULL;
    return due;
}

static void emit(const struct device_sweep *sweep, const struct added_event *event)
{
    if (sweep->observer.on_event && event->node >= 0)
        sweep->observer.on_event(sweep->observer.context, event);
}

static void end_run(struct device_sweep *sweep)
{
    const struct added_event *run = &sweep->run;
    if (sweep->longest_ticks &&
        (sweep->run_transfer || run->end_ticks - run->start_ticks >= sweep->listed_ticks))
        emit(sweep, run);
    sweep->longest_ticks = 0;
    sweep->run_transfer = NULL;
}

static void add_piece(struct device_sweep *sweep, const struct row *row, int32_t wait,
                      int64_t to_ticks)
{
    uint32_t site = node_at(sweep, row->node)->site;
    int32_t piece = row->call ? find_node(sweep, wait, row->call, site, -1)
                              : find_node(sweep, wait, sweep->work_function, site, row->node);
    if (piece < 0)
        return;
    int64_t ticks = to_ticks - sweep->now_ticks;
    if (sweep->observer.on_piece)
        sweep->observer.on_piece(sweep->observer.context, piece, ticks);
    if (sweep->longest_ticks && (sweep->run_transfer != (row->call ? row : NULL) ||
                                 node_at(sweep, sweep->run.node)->site != site))
        end_run(sweep);
    if (!sweep->longest_ticks)
        sweep->run = (struct added_event){.start_ticks = sweep->now_ticks};
    if (ticks > sweep->longest_ticks) {
        sweep->longest_ticks = ticks;
        sweep->run.node = piece;
    }
    sweep->run.end_ticks = to_ticks;
    sweep->run_transfer = row->call ? row : NULL;
}

/* Nothing begins or ends on a device meanwhile. */
static void spend(struct device_sweep *sweep, const struct host *host, int64_t to_ticks)
{
    const struct spool_header *header = sweep->process->header;
    if (to_ticks <= sweep->now_ticks)
        return;
    bool is_in_job = sweep->now_ticks >= header->init_ticks &&
                     (!header->finalize_ticks || to_ticks <= header->finalize_ticks);
    if (host->waits && sweep->work && sweep->work_function)
        add_piece(sweep, sweep->work, host->node, to_ticks);
    if (sweep->transfer && is_in_job && host->waits && !sweep->work)
        add_piece(sweep, sweep->transfer, host->node, to_ticks);
    else if (sweep->transfer && is_in_job)
        sweep->hidden_ticks += to_ticks - sweep->now_ticks;
    sweep->idle_ticks += sweep->is_idle ? to_ticks - sweep->now_ticks : 0;
    sweep->now_ticks = to_ticks;
}

static struct added_event instant(struct device_sweep *sweep, const struct host *host,
                                  const struct row *row)
{
    int64_t at_ticks = MIN(sweep->now_ticks, host->latest_ticks);
    end_run(sweep);
    return (struct added_event){
        find_node(sweep, host->node, row->call, node_at(sweep, row->node)->site, -1), at_ticks,
        at_ticks};
}

static void begin_transfer(struct device_sweep *sweep, const struct host *host, struct row *row)
{
    struct added_event event = instant(sweep, host, row);
    event.calls = 1;
    for (size_t i = 0; i < row->operation_count; i++) {
        struct spool_envelope *envelope = &row->operations[i].operation.envelope;
        envelope->peer = process_nccl_peer(sweep->process, envelope->communicator, envelope->peer);
        event.operations[event.operation_count++] = row->operations[i];
    }
    emit(sweep, &event);
    const struct process_node *transfer = node_at(sweep, row->node);
    int32_t origin = process_node_at(sweep->process, transfer->data->parent);
    bool is_on_main = origin >= 0 && node_at(sweep, origin)->track == sweep->main_track;
    int32_t call =
        is_on_main ? find_node(sweep, origin, row->call, transfer->site, -1) : event.node;
    if (sweep->observer.on_operation && call >= 0)
        sweep->observer.on_operation(
            sweep->observer.context, call,
            row->operation_count ? &row->operations[row->operation_count - 1] : NULL);
}

static void end_transfer(struct device_sweep *sweep, const struct host *host, const struct row *row)
{
    bool is_awaited = sweep->run_transfer == row && sweep->run.end_ticks == sweep->now_ticks;
    if (!row->operation_count) {
        end_run(sweep);
        return;
    }
    struct added_event event = is_awaited ? sweep->run : instant(sweep, host, row);
    struct spool_record end = row->operations[row->operation_count - 1];
    if ((uint8_t)end.head == OPERATION_POST_RECEIVE) {
        end.head += (uint64_t)OPERATION_RECEIVE - OPERATION_POST_RECEIVE;
    } else {
        end.head = OPERATION_DONE;
        end.operation.envelope.peer = PEER_NONE;
        end.operation.envelope.tag = TAG_NONE;
    }
    event.operations[event.operation_count++] = end;
    emit(sweep, &event);
    sweep->longest_ticks = 0;
    sweep->run_transfer = NULL;
}

static void count_busy_time(struct device_sweep *sweep, const struct row *row)
{
    struct device *device = &sweep->devices[row->device];
    int64_t now_ticks = due_ticks_of(row);
    device->first_ticks = device->first_ticks ? device->first_ticks : now_ticks;
    device->last_ticks = now_ticks;
    if (row->is_work && !row->is_running && !device->running++)
        device->since_ticks = now_ticks;
    if (row->is_work && row->is_running && !--device->running)
        device->busy_ticks += now_ticks - device->since_ticks;
}

static void advance(struct device_sweep *sweep, const struct host *host, int64_t to_ticks)
{
    int64_t from_ticks = sweep->now_ticks;
    struct row *due = sweep->due_ticks <= to_ticks ? survey(sweep) : NULL;
    for (; due && sweep->due_ticks <= to_ticks; due = survey(sweep)) {
        spend(sweep, host, sweep->due_ticks);
        count_busy_time(sweep, due);
        if (due->call && due->is_running)
            end_transfer(sweep, host, due);
        else if (due->call)
            begin_transfer(sweep, host, due);
        if (due->is_running)
            read_event(sweep, due);
        else
            due->is_running = sweep->has_begun = true;
    }
    if (to_ticks != INT64_MAX)
        spend(sweep, host, to_ticks);
    end_run(sweep);
    if (sweep->idle_ticks && sweep->observer.on_idle)
        sweep->observer.on_idle(sweep->observer.context, from_ticks, sweep->now_ticks,
                                sweep->idle_ticks);
    sweep->idle_ticks = 0;
}

int32_t device_sweep_common_caller(const struct process *process, int32_t a, int32_t b)
{
    while (a != b)
        *(a > b ? &a : &b) = process->nodes.items[MAX(a, b)].parent;
    return a;
}

void device_sweep_pass(struct device_sweep *sweep, int32_t node, int64_t start_ticks,
                       int64_t end_ticks)
{
    const struct process *process = sweep->process;
    int32_t parent = node_at(sweep, node)->parent;
    enum function_kind kind = process_kind(process, node_at(sweep, node)->data->function);
    if (start_ticks > sweep->now_ticks)
        advance(sweep,
                &(struct host){device_sweep_common_caller(process, sweep->last_host, parent), false,
                               INT64_MAX},
                start_ticks);
    bool communicates = function_kind(kind)->time_class == CLASS_COMMUNICATION,
         waits = kind == FUNCTION_DEVICE_WAIT ||
                 (kind == FUNCTION_GPU_CALL && end_ticks - start_ticks >= sweep->long_ticks);
    advance(sweep,
            &(struct host){communicates ? parent : node, waits,
                           communicates ? sweep->now_ticks : INT64_MAX},
            end_ticks);
    sweep->last_host = parent;
}

struct device_sweep *device_sweep_open(struct process *process, int events_file,
                                       struct sweep_observer observer)
{
    struct device_sweep *sweep = calloc(1, sizeof *sweep);
    if (!sweep)
        return NULL;
    const struct spool_header *header = process->header;
    double ticks_per_ns = 1 / clock_pairs_ns_per_tick(header->first, header->last);
    ticks_per_ns = ticks_per_ns > 1e-3 && ticks_per_ns < 1e3 ? ticks_per_ns : 1;
    *sweep = (struct device_sweep){process,
                                   observer,
                                   (uint32_t)(process_main_track(process) - process->tracks.items),
                                   .long_ticks = (int64_t)(LONG_CALL_NS * ticks_per_ns),
                                   (int64_t)(SHORTEST_LISTED_NS * ticks_per_ns),
                                   .now_ticks = header->first.ticks,
                                   .last_host = -1};
    for (uint32_t number = 1; number < process->functions.count; number++) {
        const struct spool_function *function = process->functions.items[number].record;
        if (function && function->kind == FUNCTION_COMM)
            sweep->has_failed |= !map_put(&sweep->calls, hash_text(0, function->text), number);
        if (function && function->kind == FUNCTION_DEVICE_WAIT &&
            strcmp(function->text, DEVICE_WORK_NAME) == 0)
            sweep->work_function = number;
    }
    FOR_EACH (track, process->tracks) {
        if (track->data.role != TRACK_ASYNC || track->data.device - 1 >= MOST_DEVICES)
            continue;
        struct row *row = ARRAY_RESERVE(sweep->rows, 1) ? calloc(1, sizeof *row) : NULL;
        sweep->has_failed |= !row;
        if (!row)
            break;
        sweep->rows.items[sweep->rows.count++] = row;
        row->device = track->data.device - 1;
        track_records_start(&row->reader, process, track, events_file);
        read_event(sweep, row);
    }
    survey(sweep);
    return sweep;
}

bool device_sweep_close(struct device_sweep *sweep, int64_t *hidden_ticks)
{
    advance(sweep, &(struct host){-1, false, INT64_MAX}, INT64_MAX);
    *hidden_ticks = sweep->hidden_ticks;
    FOR_EACH (track, sweep->process->tracks) {
        if (track->data.device - 1 >= MOST_DEVICES)
            continue;
        const struct device *device = &sweep->devices[track->data.device - 1];
        track->device_busy_ticks = device->busy_ticks;
        track->device_span_ticks = device->last_ticks - device->first_ticks;
    }
    bool well = !sweep->has_failed;
    FOR_EACH (row, sweep->rows)
        free(*row);
    free(sweep->rows.items);
    map_free(&sweep->calls);
    free(sweep);
    return well;
}
