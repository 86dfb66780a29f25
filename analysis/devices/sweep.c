#include "analysis/devices/sweep.h"

#include "analysis/devices/kept_time.h"
#include "analysis/timeline/nesting.h"
#include "common/python_paths.h"

#include <sys/param.h>

enum {
    /* A call that issues work and lasts this long has found the queue full. */
    LONG_CALL_NS = 100000,
    SHORTEST_LISTED_NS = 50000,
    MOST_DEVICES = 64,
    TELLING_SAMPLES = 5,
};

enum lane_event { LANE_WORK, LANE_TRANSFER, LANE_WAIT };

/*
 * A lane follows a track of a device, or the waits of another thread. It stands at the event that
 * is running or is next.
 */
struct lane {
    struct events events;
    int64_t device; /* -1 for a thread */
    bool has_ended;
    bool is_running;
    struct event event;
    enum lane_event what;
    int64_t call; /* of a transfer: the function of NCCL's that it stands for, or -1 */
    ARRAY(struct operation) operations;
};

struct device_time {
    int running;
    int64_t first_ns;
    int64_t since_ns;
    int64_t last_ns;
    int64_t busy_ns;
    int64_t listed_ns; /* the sum of its work's durations on the timeline */
    bool has_begun;
};

struct sweep {
    struct derived_rank *rank;
    const struct thread *thread;
    struct sweep_observer observer;
    struct sweep_result *result;
    ARRAY(struct lane) lanes;
    struct device_time devices[MOST_DEVICES];

    struct kept_time kept;
    int64_t now_ns;
    struct lane *due;            /* the lane whose event begins or ends next, or NULL */
    const struct lane *work;     /* the running kernel or copy that counts, or NULL */
    const struct lane *transfer; /* the running transfer that counts, or NULL */
    bool has_begun;
    bool is_idle;
    bool other_thread_waits;

    /*
     * These are the main thread's running calls. `communication` is the index of the outermost one
     * that communicates, or -1.
     */
    ARRAY(struct event) stack;
    int64_t communication;
    int64_t ended_events;

    /* A run holds the pieces that will share an event, under the node of the longest piece. */
    struct event run;
    int64_t longest_ns;
    const struct lane *run_transfer;

    int64_t unwaited_ns; /* in which only NCCL ran */
    int64_t blocked_ns;  /* the part of it with the main thread blocked */
    int64_t waits_seen;
    int64_t waits_among_transfers;
};

static int64_t *cells_of(const struct sweep *sweep, int64_t node)
{
    return derived_node_cells(sweep->rank, node);
}

static int64_t find_node(struct sweep *sweep, int64_t parent, int64_t function,
                         const struct lane *lane, int64_t origin)
{
    struct node_place place = {.thread = sweep->thread->number,
                               .parent = parent,
                               .function = function,
                               .site = cells_of(sweep, lane->event.node)[NODES_site],
                               .origin = origin};
    return derived_rank_find_node(sweep->rank, place);
}

static bool is_wait(const struct sweep *sweep, const struct event *event)
{
    enum function_kind kind = derived_node_kind(sweep->rank, event->node);
    return kind == FUNCTION_DEVICE_WAIT ||
           (kind == FUNCTION_GPU_CALL && event->end_ns - event->start_ns >= LONG_CALL_NS);
}

/*
 * Where NCCL did not tell a communicator's size, some transfers have only the bytes that go to one
 * member. Returns whether the lane's is one of them.
 */
static bool has_bytes_of_one_share(const struct sweep *sweep, const struct lane *lane)
{
    const struct rows *functions = &sweep->rank->functions->rows;
    int64_t transfer = cells_of(sweep, lane->event.node)[NODES_function];
    if (lane->call < 0 || functions->numbers[FUNCTIONS_line][transfer])
        return false;
    const char *name = rows_text(functions, FUNCTIONS_name, (size_t)lane->call);
    return text_ends_with(name, "scatter") || text_ends_with(name, "all_to_all");
}

static void read_operations(struct sweep *sweep, struct lane *lane)
{
    const struct rows *communicators = &sweep->rank->communicators;
    bool is_share = has_bytes_of_one_share(sweep, lane);
    struct operation operation;
    for (int64_t i = 0;
         i < lane->event.operations && events_operation(&lane->events, &lane->event, i, &operation);
         i++) {
        if (operation_kind(operation.kind)->time_class != CLASS_COMMUNICATION)
            continue;
        if (is_share && operation_is(operation.kind, TRAIT_COLLECTIVE) &&
            (uint64_t)operation.communicator < communicators->count)
            operation.bytes *= communicators->numbers[COMMUNICATORS_size][operation.communicator];
        if (!ARRAY_PUSH(lane->operations, operation))
            trace_out_of_memory(sweep->rank->trace);
    }
}

static void read_event(struct sweep *sweep, struct lane *lane)
{
    lane->is_running = false;
    lane->operations.count = 0;
    lane->call = -1;
    do
        lane->has_ended = !events_next(&lane->events, &lane->event);
    while (!lane->has_ended && lane->device < 0 && !is_wait(sweep, &lane->event));
    if (lane->has_ended)
        return;
    if (lane->device < 0) {
        lane->what = LANE_WAIT;
    } else if (derived_node_kind(sweep->rank, lane->event.node) == FUNCTION_TRANSFER) {
        lane->what = LANE_TRANSFER;
        lane->call =
            sweep->rank->functions->call_of[cells_of(sweep, lane->event.node)[NODES_function]];
        read_operations(sweep, lane);
    } else {
        lane->what = LANE_WORK;
    }
}

static int64_t due_ns_of(const struct lane *lane)
{
    if (lane->is_running)
        return lane->event.end_ns;
    return lane->event.start_ns;
}

/* A wait lasts until the last kernel ends. Of NCCL's operations, the first to end is awaited first.
 */
static void survey(struct sweep *sweep)
{
    sweep->due = NULL;
    sweep->work = NULL;
    sweep->transfer = NULL;
    sweep->other_thread_waits = false;
    bool any_runs = false;
    bool any_is_left = false;
    FOR_EACH (lane, sweep->lanes) {
        if (lane->has_ended)
            continue;
        if (!sweep->due || due_ns_of(lane) < due_ns_of(sweep->due))
            sweep->due = lane;
        if (lane->what == LANE_WAIT) {
            sweep->other_thread_waits |= lane->is_running;
            continue;
        }
        any_is_left = true;
        if (!lane->is_running)
            continue;
        any_runs = true;
        int64_t end_ns = lane->event.end_ns;
        if (lane->what == LANE_WORK && (!sweep->work || end_ns > sweep->work->event.end_ns))
            sweep->work = lane;
        if (lane->call >= 0 && (!sweep->transfer || end_ns < sweep->transfer->event.end_ns))
            sweep->transfer = lane;
    }
    sweep->is_idle = sweep->has_begun && any_is_left && !any_runs;
}

/*
 * Returns the node under which the main thread's time counts. Nothing may be added within
 * communication.
 */
static int64_t host_node(const struct sweep *sweep)
{
    if (sweep->communication >= 0)
        return cells_of(sweep, sweep->stack.items[sweep->communication].node)[NODES_parent];
    if (!sweep->stack.count)
        return -1;
    return sweep->stack.items[sweep->stack.count - 1].node;
}

/* Where too few samples tell, a thread that makes no call may well be blocked. */
static bool may_be_blocked(const struct sweep *sweep, int64_t node)
{
    if (node < 0)
        return true;
    const struct derived_node *host = &sweep->rank->nodes.items[node];
    return host->samples < TELLING_SAMPLES || 10 * host->blocked_samples >= host->samples;
}

/* The standard library waits for queues and locks, and never for a device. */
static bool is_blocked_for_no_known_cause(const struct sweep *sweep, int64_t node)
{
    if (node < 0 || derived_node_kind(sweep->rank, node) == FUNCTION_IO)
        return false;
    const struct derived_node *host = &sweep->rank->nodes.items[node];
    const char *file = rows_text(&sweep->rank->functions->rows, FUNCTIONS_file,
                                 (size_t)host->cells[NODES_function]);
    return host->samples >= TELLING_SAMPLES && 2 * host->blocked_samples > host->samples &&
           !python_path_is_stdlib(file);
}

/* JAX makes no call of CUDA as it waits. It blocks in the code that launched the running work. */
static bool is_blocked_behind_own_work(const struct sweep *sweep)
{
    int64_t host = host_node(sweep);
    if (!sweep->work || !is_blocked_for_no_known_cause(sweep, host))
        return false;
    int64_t launcher = cells_of(sweep, sweep->work->event.node)[NODES_origin];
    while (launcher >= 0 && launcher != host)
        launcher = cells_of(sweep, launcher)[NODES_parent];
    return launcher == host;
}

static bool process_waits(const struct sweep *sweep)
{
    if (sweep->communication >= 0)
        return false;
    if (sweep->stack.count && is_wait(sweep, &sweep->stack.items[sweep->stack.count - 1]))
        return true;
    return (sweep->other_thread_waits && may_be_blocked(sweep, host_node(sweep))) ||
           is_blocked_behind_own_work(sweep);
}

static void emit(const struct sweep *sweep, struct event event, const struct lane *transfer,
                 bool ends_operations)
{
    if (event.node < 0)
        return;
    event.operations = 0;
    if (transfer)
        event.operations = (int64_t)transfer->operations.count;
    struct added_event added = {.event = event,
                                .after_events = sweep->ended_events,
                                .operations = transfer ? transfer->operations.items : NULL,
                                .ends_operations = ends_operations};
    sweep->observer.on_event(sweep->observer.context, &added);
}

static void end_run(struct sweep *sweep)
{
    const struct event *run = &sweep->run;
    if (sweep->longest_ns &&
        (sweep->run_transfer || run->end_ns - run->start_ns >= SHORTEST_LISTED_NS))
        emit(sweep, *run, NULL, false);
    sweep->longest_ns = 0;
    sweep->run_transfer = NULL;
}

/* The piece's time comes out of its parent's own. */
static void move_time(struct sweep *sweep, int64_t piece, int64_t ns, bool communicates)
{
    cells_of(sweep, piece)[NODES_inclusive_ns] += ns;
    cells_of(sweep, piece)[NODES_exclusive_ns] += ns;
    int64_t parent = cells_of(sweep, piece)[NODES_parent];
    if (parent >= 0)
        cells_of(sweep, parent)[NODES_exclusive_ns] -= ns;
    for (int64_t node = piece; node >= 0 && communicates;
         node = cells_of(sweep, node)[NODES_parent])
        cells_of(sweep, node)[NODES_mpi_ns] += ns;
}

/* The piece stands for `weighed_ns`, which is its length unless the timeline is thinned. */
static void add_piece(struct sweep *sweep, const struct lane *lane, int64_t to_ns,
                      int64_t weighed_ns)
{
    const struct lane *transfer = NULL;
    if (lane->what == LANE_TRANSFER)
        transfer = lane;
    int64_t host = host_node(sweep);
    int64_t piece;
    if (transfer)
        piece = find_node(sweep, host, lane->call, lane, -1);
    else
        piece =
            find_node(sweep, host, sweep->rank->functions->awaited_work, lane, lane->event.node);
    if (piece < 0)
        return;
    int64_t ns = to_ns - sweep->now_ns;
    move_time(sweep, piece, weighed_ns, transfer);
    if (sweep->longest_ns &&
        (sweep->run_transfer != transfer || sweep->run.end_ns != sweep->now_ns ||
         cells_of(sweep, sweep->run.node)[NODES_site] != cells_of(sweep, piece)[NODES_site]))
        end_run(sweep);
    if (!sweep->longest_ns)
        sweep->run = (struct event){.start_ns = sweep->now_ns};
    if (ns > sweep->longest_ns) {
        sweep->longest_ns = ns;
        sweep->run.node = piece;
    }
    sweep->run.end_ns = to_ns;
    sweep->run_transfer = transfer;
}

static void count_unwaited(struct sweep *sweep, int64_t ns)
{
    if (sweep->communication >= 0)
        return;
    sweep->unwaited_ns += ns;
    if (is_blocked_for_no_known_cause(sweep, host_node(sweep)))
        sweep->blocked_ns += ns;
}

/* Nothing begins or ends meanwhile, on a device or on a thread. */
static void spend(struct sweep *sweep, int64_t to_ns)
{
    if (to_ns <= sweep->now_ns)
        return;
    struct sweep_result *result = sweep->result;
    int64_t host = host_node(sweep);
    int64_t ns = kept_time_weigh_ns(&sweep->kept, host, (struct interval){sweep->now_ns, to_ns});
    bool is_in_job =
        sweep->now_ns >= sweep->rank->span_start_ns && to_ns <= sweep->rank->span_end_ns;
    bool waits = (sweep->work || sweep->transfer) && process_waits(sweep);
    bool is_measured_wait =
        host >= 0 && derived_node_kind(sweep->rank, host) == FUNCTION_DEVICE_WAIT;
    if (waits && sweep->work && sweep->rank->functions->awaited_work >= 0) {
        add_piece(sweep, sweep->work, to_ns, ns);
        if (is_in_job && !is_measured_wait)
            result->device_wait_change_ns += ns;
    }
    if (sweep->transfer && is_in_job && waits && !sweep->work) {
        add_piece(sweep, sweep->transfer, to_ns, ns);
        result->exposed_ns += ns;
        if (!sweep->transfer->operations.count)
            result->unmatched_ns += ns;
        if (is_measured_wait)
            result->device_wait_change_ns -= ns;
    } else if (sweep->transfer && is_in_job) {
        result->hidden_ns += ns;
        if (!sweep->work)
            count_unwaited(sweep, ns);
    }
    if (sweep->is_idle && sweep->stack.count)
        cells_of(sweep, sweep->stack.items[sweep->stack.count - 1].node)[NODES_device_idle_ns] +=
            ns;
    sweep->now_ns = to_ns;
}

static struct event instant(struct sweep *sweep, const struct lane *lane)
{
    int64_t at_ns = sweep->now_ns;
    if (sweep->communication >= 0)
        at_ns = MIN(at_ns, sweep->stack.items[sweep->communication].start_ns);
    end_run(sweep);
    return (struct event){.start_ns = at_ns,
                          .end_ns = at_ns,
                          .node = find_node(sweep, host_node(sweep), lane->call, lane, -1)};
}

/*
 * A transfer's call counts under the call path that issued it, if that path is the main thread's.
 */
static void count_call(struct sweep *sweep, int64_t transfer, int64_t function, int64_t calls,
                       int64_t bytes)
{
    int64_t origin = cells_of(sweep, transfer)[NODES_origin];
    bool is_on_main = origin >= 0 && cells_of(sweep, origin)[NODES_thread] == sweep->thread->number;
    struct node_place place = {.thread = sweep->thread->number,
                               .parent = is_on_main ? origin : host_node(sweep),
                               .function = function,
                               .site = cells_of(sweep, transfer)[NODES_site],
                               .origin = -1};
    int64_t call = derived_rank_find_node(sweep->rank, place);
    if (call < 0)
        return;
    cells_of(sweep, call)[NODES_calls] += calls;
    cells_of(sweep, call)[NODES_bytes] += bytes;
}

static void count_message(struct sweep *sweep, const struct operation *send)
{
    struct derived_rank *rank = sweep->rank;
    if (send->peer < 0 || send->peer >= rank->trace->facts.ranks)
        return;
    struct sent_messages *sent = map_find_or_make(&rank->sent, (uint64_t)send->peer, sizeof *sent);
    if (!sent) {
        trace_out_of_memory(rank->trace);
        return;
    }
    sent->count++;
    sent->bytes += send->bytes;
}

static int64_t call_of_operation(const struct sweep *sweep, const struct lane *lane,
                                 const struct operation *operation)
{
    const struct device_functions *functions = sweep->rank->functions;
    if (operation->kind == OPERATION_SEND && functions->send >= 0)
        return functions->send;
    if (operation->kind == OPERATION_POST_RECEIVE && functions->recv >= 0)
        return functions->recv;
    return lane->call;
}

static void begin_transfer(struct sweep *sweep, const struct lane *lane)
{
    struct event event = instant(sweep, lane);
    event.calls = 1;
    emit(sweep, event, lane, false);
    if (sweep->result->has_transfers)
        sweep->waits_among_transfers += sweep->waits_seen;
    sweep->waits_seen = 0;
    sweep->result->has_transfers = true;
    int64_t node = lane->event.node;
    sweep->rank->nodes.items[node].listed_events++;
    bool is_known = false;
    FOR_EACH (operation, lane->operations) {
        if (operation_is(operation->kind, TRAIT_SKIPPED))
            continue;
        is_known = true;
        count_call(sweep, node, call_of_operation(sweep, lane, operation), 1, operation->bytes);
        sweep->rank->nodes.items[node].listed_bytes += operation->bytes;
        if (operation->kind == OPERATION_SEND)
            count_message(sweep, operation);
    }
    if (!is_known)
        count_call(sweep, node, lane->call, 1, 0);
}

static void end_transfer(struct sweep *sweep, const struct lane *lane)
{
    if (!lane->operations.count) {
        end_run(sweep);
        return;
    }
    bool is_awaited = sweep->run_transfer == lane && sweep->run.end_ns == sweep->now_ns;
    emit(sweep, is_awaited ? sweep->run : instant(sweep, lane), lane, true);
    sweep->longest_ns = 0;
    sweep->run_transfer = NULL;
}

static void count_busy_time(struct sweep *sweep, const struct lane *lane)
{
    struct device_time *device = &sweep->devices[lane->device];
    int64_t now_ns = due_ns_of(lane);
    if (!device->has_begun)
        device->first_ns = now_ns;
    device->has_begun = true;
    sweep->has_begun = true;
    device->last_ns = now_ns;
    if (lane->what != LANE_WORK)
        return;
    if (lane->is_running) {
        device->listed_ns += lane->event.end_ns - lane->event.start_ns;
        device->running--;
        if (!device->running)
            device->busy_ns += now_ns - device->since_ns;
    } else {
        if (!device->running)
            device->since_ns = now_ns;
        device->running++;
    }
}

/* Goes through all that begins or ends on the lanes up to `to_ns`. */
static void pass_lanes(struct sweep *sweep, int64_t to_ns)
{
    for (; sweep->due && due_ns_of(sweep->due) <= to_ns; survey(sweep)) {
        struct lane *lane = sweep->due;
        spend(sweep, due_ns_of(lane));
        if (lane->what == LANE_WAIT)
            sweep->waits_seen++;
        else
            count_busy_time(sweep, lane);
        if (lane->call >= 0 && lane->is_running)
            end_transfer(sweep, lane);
        else if (lane->call >= 0)
            begin_transfer(sweep, lane);
        if (lane->is_running)
            read_event(sweep, lane);
        else
            lane->is_running = true;
    }
}

static void visit_call(void *context, const struct event *event, bool enters, int64_t at_ns)
{
    struct sweep *sweep = context;
    pass_lanes(sweep, at_ns);
    spend(sweep, at_ns);
    end_run(sweep);
    if (!enters) {
        sweep->ended_events++;
        if (!sweep->stack.count)
            return;
        sweep->stack.count--;
        if ((int64_t)sweep->stack.count == sweep->communication)
            sweep->communication = -1;
        return;
    }
    enum function_kind kind = derived_node_kind(sweep->rank, event->node);
    sweep->waits_seen += kind == FUNCTION_DEVICE_WAIT;
    if (!ARRAY_PUSH(sweep->stack, *event))
        trace_out_of_memory(sweep->rank->trace);
    else if (sweep->communication < 0 && function_kind(kind)->time_class == CLASS_COMMUNICATION)
        sweep->communication = (int64_t)sweep->stack.count - 1;
}

static int64_t device_of(const struct derived_rank *rank, const struct thread *thread)
{
    return rank->thread_rows.numbers[THREADS_device][thread->number];
}

static bool makes_waits(const struct derived_rank *rank, const struct thread *thread)
{
    for (size_t node = 0; node < rank->measured_nodes.count; node++) {
        enum function_kind kind = derived_node_kind(rank, (int64_t)node);
        if (derived_node_cells(rank, (int64_t)node)[NODES_thread] == thread->number &&
            (kind == FUNCTION_DEVICE_WAIT || kind == FUNCTION_GPU_CALL))
            return true;
    }
    return false;
}

static bool open_lanes(struct sweep *sweep)
{
    struct derived_rank *rank = sweep->rank;
    if (!ARRAY_RESERVE(sweep->lanes, rank->threads.count))
        return trace_out_of_memory(rank->trace);
    FOR_EACH (thread, rank->threads) {
        int64_t device = device_of(rank, thread);
        if (thread->pid != sweep->thread->pid || thread == sweep->thread || !thread->events ||
            device >= MOST_DEVICES || (device < 0 && !makes_waits(rank, thread)))
            continue;
        struct lane *lane = &sweep->lanes.items[sweep->lanes.count++];
        *lane = (struct lane){.device = MAX(device, -1)};
        events_open(&lane->events, rank->trace, rank->rank, rank->threads.count);
        events_seek(&lane->events, thread);
        read_event(sweep, lane);
    }
    survey(sweep);
    return true;
}

/* Totals are exact where the timeline has ended, or was never kept. */
static void count_unlisted_transfers(struct sweep *sweep)
{
    struct derived_rank *rank = sweep->rank;
    for (size_t i = 0; i < rank->measured_nodes.count; i++) {
        struct derived_node node = rank->nodes.items[i];
        const struct thread *track = &rank->threads.items[node.cells[NODES_thread]];
        int64_t call = rank->functions->call_of[node.cells[NODES_function]];
        if (call < 0 || track->pid != sweep->thread->pid || device_of(rank, track) < 0)
            continue;
        sweep->result->has_transfers = true;
        if (node.cells[NODES_calls] > node.listed_events)
            count_call(sweep, (int64_t)i, call, node.cells[NODES_calls] - node.listed_events,
                       MAX(node.cells[NODES_bytes] - node.listed_bytes, 0));
    }
}

/* The totals have all the work, and a thinned timeline tells how much of it overlaps. */
static int64_t whole_busy_ns(const struct sweep *sweep, int64_t number)
{
    const struct derived_rank *rank = sweep->rank;
    const struct device_time *device = &sweep->devices[number];
    if (!sweep->kept.holes.count || !device->listed_ns)
        return device->busy_ns;
    double work_ns = 0;
    for (int64_t node = 0; node < (int64_t)rank->measured_nodes.count; node++) {
        const struct thread *track = &rank->threads.items[cells_of(sweep, node)[NODES_thread]];
        if (track->pid == sweep->thread->pid && device_of(rank, track) == number &&
            derived_node_kind(rank, node) != FUNCTION_TRANSFER)
            work_ns += (double)cells_of(sweep, node)[NODES_inclusive_ns];
    }
    return (int64_t)MIN(work_ns * (double)device->busy_ns / (double)device->listed_ns,
                        (double)(device->last_ns - device->first_ns));
}

static void store_busy_times(const struct sweep *sweep)
{
    struct derived_rank *rank = sweep->rank;
    FOR_EACH (thread, rank->threads) {
        int64_t number = device_of(rank, thread);
        if (thread->pid != sweep->thread->pid || number < 0 || number >= MOST_DEVICES)
            continue;
        const struct device_time *device = &sweep->devices[number];
        if (device->last_ns == device->first_ns)
            continue;
        rank->thread_rows.numbers[THREADS_device_busy_ns][thread->number] =
            whole_busy_ns(sweep, number);
        rank->thread_rows.numbers[THREADS_device_span_ns][thread->number] =
            device->last_ns - device->first_ns;
    }
}

bool sweep_run(struct derived_rank *rank, const struct thread *main_thread,
               struct sweep_observer observer, struct sweep_result *result)
{
    struct sweep sweep = {.rank = rank,
                          .thread = main_thread,
                          .observer = observer,
                          .result = result,
                          .now_ns = INT64_MIN / 2,
                          .communication = -1};
    *result = (struct sweep_result){0};
    struct events events;
    events_open(&events, rank->trace, rank->rank, 1);
    if (kept_time_read(&sweep.kept, rank, main_thread) && open_lanes(&sweep) &&
        nesting_walk(&events, main_thread, INTERVAL_ALL, visit_call, &sweep)) {
        pass_lanes(&sweep, INT64_MAX);
        end_run(&sweep);
        count_unlisted_transfers(&sweep);
        store_busy_times(&sweep);
    }
    /* A process that never waits within CUDA from one operation to the next does so unseen. */
    result->unexplained_ns = sweep.waits_among_transfers ? sweep.blocked_ns : sweep.unwaited_ns;
    result->unsampled_ns = sweep.kept.unsampled_ns;
    kept_time_free(&sweep.kept);
    events_close(&events);
    FOR_EACH (lane, sweep.lanes) {
        events_close(&lane->events);
        free(lane->operations.items);
    }
    free(sweep.lanes.items);
    free(sweep.stack.items);
    return !rank->trace->failure.text[0];
}
