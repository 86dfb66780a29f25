#include "analysis/devices/derived_trace.h"

#include "analysis/devices/derived_sums.h"
#include "analysis/devices/sweep.h"
#include "common/file.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/*
 * A rank's waiting is unknown if this share of the job's span is time in NCCL that no wait
 * explains.
 */
#define MOST_UNEXPLAINED_SHARE 0.05

static const enum table_id rewritten[] = {
    TABLE_THREADS,  TABLE_NODES,      TABLE_TOTALS,    TABLE_LINES, TABLE_MESSAGES,
    TABLE_TIMELINE, TABLE_OPERATIONS, TABLE_ENVELOPES, TABLE_RANKS, TABLE_INDEX};

/* A merging writes one thread's events, and puts the events that the sweep adds among them. */
struct merging {
    struct derived_file *file;
    struct events events;
    const struct thread *thread;
    int64_t first_envelope;     /* the row of the rank's first, in the derived file */
    struct map added_envelopes; /* maps an envelope to its row + 1 */
};

static void write_event(struct merging *merging, const struct event *event)
{
    int64_t cells[TIMELINE_COLUMN_COUNT] = {[TIMELINE_start_ns] = event->start_ns,
                                            [TIMELINE_duration_ns] =
                                                event->end_ns - event->start_ns,
                                            [TIMELINE_node] = event->node,
                                            [TIMELINE_calls] = event->calls,
                                            [TIMELINE_operations] = event->operations};
    derived_file_add(merging->file, TABLE_TIMELINE, cells);
}

static void write_operation(struct merging *merging, int64_t envelope, int64_t request)
{
    int64_t cells[OPERATIONS_COLUMN_COUNT] = {
        [OPERATIONS_envelope] = envelope, [OPERATIONS_request] = request};
    derived_file_add(merging->file, TABLE_OPERATIONS, cells);
}

/* Copies the thread's first `count` events, and any others that end before `until_ns`. */
static void copy_events(struct merging *merging, int64_t count, int64_t until_ns)
{
    struct events *events = &merging->events;
    /* NCCL's operations have gone to the main thread. */
    bool keeps_operations = strcmp(merging->thread->name, NCCL_TRACK_NAME) != 0;
    for (struct event event; events_next(events, &event);) {
        if (events->next_event - merging->thread->first_event > count && event.end_ns >= until_ns) {
            events_unread(events, &event);
            return;
        }
        struct operation operation;
        int64_t copied = 0;
        for (; keeps_operations && copied < event.operations &&
               events_operation(events, &event, copied, &operation);
             copied++)
            write_operation(merging, operation.envelope - 1, operation.request);
        event.operations = copied;
        write_event(merging, &event);
    }
}

/* Returns the row of the operation's envelope, and adds the row if it is new. */
static int64_t envelope_of(struct merging *merging, const struct operation *operation)
{
    int64_t cells[ENVELOPES_COLUMN_COUNT] = {[ENVELOPES_kind] = operation->kind,
                                             [ENVELOPES_communicator] = operation->communicator,
                                             [ENVELOPES_peer] = operation->peer,
                                             [ENVELOPES_tag] = operation->tag,
                                             [ENVELOPES_bytes] = operation->bytes};
    uint64_t key = 0;
    for (int column = 0; column <= ENVELOPES_bytes; column++)
        key = hash_add(key, (uint64_t)cells[column]);
    uint64_t known = map_get(&merging->added_envelopes, key);
    if (known)
        return (int64_t)known - 1;
    int64_t row = merging->file->tables[TABLE_ENVELOPES].rows - merging->first_envelope;
    derived_file_add(merging->file, TABLE_ENVELOPES, cells);
    if (!map_put(&merging->added_envelopes, key, (uint64_t)row + 1))
        trace_out_of_memory(merging->events.trace);
    return row;
}

static struct operation ending_of(struct operation operation)
{
    if (operation.kind == OPERATION_POST_RECEIVE) {
        operation.kind = OPERATION_RECEIVE;
        return operation;
    }
    return (struct operation){.kind = OPERATION_DONE,
                              .communicator = operation.communicator,
                              .peer = PEER_NONE,
                              .tag = TAG_NONE,
                              .request = operation.request};
}

static void write_added_event(void *context, const struct added_event *added)
{
    struct merging *merging = context;
    copy_events(merging, added->after_events, added->event.end_ns);
    struct event event = added->event;
    event.operations = 0;
    for (int64_t i = 0; i < added->event.operations; i++) {
        struct operation operation = added->operations[i];
        if (added->ends_operations && !operation.request)
            continue;
        if (added->ends_operations)
            operation = ending_of(operation);
        write_operation(merging, envelope_of(merging, &operation), operation.request);
        event.operations++;
    }
    write_event(merging, &event);
}

/* A child's main thread is the one whose id is the child's pid. */
static bool is_swept(const struct derived_rank *rank, const struct thread *thread, int64_t own_pid)
{
    bool is_main = thread->pid == own_pid ? thread->is_main : thread->thread_id == thread->pid;
    if (!is_main || thread->name[0])
        return false;
    FOR_EACH (other, rank->threads)
        if (other->pid == thread->pid &&
            rank->thread_rows.numbers[THREADS_device][other->number] >= 0)
            return true;
    return false;
}

/* Returns what the sweep found for the rank's own process. */
static struct sweep_result write_timeline(struct derived_rank *rank, struct derived_file *file,
                                          int64_t own_pid)
{
    struct sweep_result own = {0};
    struct merging merging = {.file = file, .first_envelope = file->tables[TABLE_ENVELOPES].rows};
    derived_file_copy_rank(file, TABLE_ENVELOPES, rank->rank);
    events_open(&merging.events, rank->trace, rank->rank, 1);
    FOR_EACH (thread, rank->threads) {
        int64_t first_event = file->tables[TABLE_TIMELINE].rows;
        int64_t first_operation = file->tables[TABLE_OPERATIONS].rows;
        merging.thread = thread;
        events_seek(&merging.events, thread);
        struct sweep_result result;
        if (is_swept(rank, thread, own_pid) &&
            sweep_run(rank, thread, (struct sweep_observer){&merging, write_added_event},
                      &result) &&
            thread->is_main)
            own = result;
        copy_events(&merging, INT64_MAX, INT64_MAX);
        int64_t *const *column = rank->thread_rows.numbers;
        column[THREADS_events][thread->number] = file->tables[TABLE_TIMELINE].rows - first_event;
        column[THREADS_operations][thread->number] =
            file->tables[TABLE_OPERATIONS].rows - first_operation;
    }
    events_close(&merging.events);
    map_free(&merging.added_envelopes);
    return own;
}

/* Returns why the rank's waits for NCCL are unknown, or 0. */
static enum shortfall unknown_waits(int64_t *const *column, int64_t rank,
                                    const struct sweep_result *result)
{
    if (!result->has_transfers)
        return 0;
    double span_ns = (double)(column[RANKS_span_end_ns][rank] - column[RANKS_span_start_ns][rank]);
    if ((column[RANKS_shortfalls][rank] & SHORTFALL_GPU_UNSEEN) ||
        (double)result->unsampled_ns > MOST_UNEXPLAINED_SHARE * span_ns ||
        column[RANKS_timeline_end_ns][rank] < column[RANKS_span_end_ns][rank])
        return SHORTFALL_DEVICE_WAITS_UNRECORDED;
    if ((double)result->unexplained_ns > MOST_UNEXPLAINED_SHARE * span_ns)
        return SHORTFALL_DEVICE_WAITS_OUTSIDE_CUDA;
    return 0;
}

static void settle_rank(int64_t *const *column, int64_t rank, const struct sweep_result *result)
{
    enum shortfall unknown = unknown_waits(column, rank, result);
    if (unknown) {
        column[RANKS_shortfalls][rank] |= unknown;
        column[RANKS_useful_ns][rank] = TRACE_UNKNOWN;
        column[RANKS_mpi_ns][rank] = TRACE_UNKNOWN;
        column[RANKS_hidden_ns][rank] = TRACE_UNKNOWN;
        column[RANKS_device_wait_ns][rank] = TRACE_UNKNOWN;
        return;
    }
    if (2 * result->unmatched_ns > result->exposed_ns)
        column[RANKS_shortfalls][rank] |= SHORTFALL_NCCL_BY_KERNELS;
    int64_t *useful_ns = &column[RANKS_useful_ns][rank];
    if (*useful_ns < 0)
        return;
    int64_t exposed_ns = MIN(result->exposed_ns, *useful_ns);
    *useful_ns -= exposed_ns;
    column[RANKS_mpi_ns][rank] += exposed_ns;
    if (result->has_transfers)
        column[RANKS_hidden_ns][rank] = MAX(column[RANKS_hidden_ns][rank], 0) + result->hidden_ns;
    int64_t *device_wait_ns = &column[RANKS_device_wait_ns][rank];
    if (*device_wait_ns >= 0)
        *device_wait_ns = MIN(MAX(*device_wait_ns + result->device_wait_change_ns, 0), *useful_ns);
    column[RANKS_io_ns][rank] = MIN(column[RANKS_io_ns][rank], *useful_ns);
}

static void write_index_row(struct derived_file *file, int64_t rank)
{
    int64_t cells[TRACE_MAX_COLUMNS];
    for (int table = 0; table < RANK_TABLE_COUNT; table++)
        cells[table] = file->measured->index[table][rank];
    for (size_t i = 0; i < COUNT_OF(rewritten); i++)
        cells[rewritten[i]] = file->tables[rewritten[i]].rows;
    derived_file_add(file, TABLE_INDEX, cells);
}

static bool write_rank(struct derived_file *file, const struct device_functions *functions,
                       const struct rows *ranks, int64_t number)
{
    int64_t *const *column = ranks->numbers;
    struct derived_rank rank = {.trace = file->measured,
                                .functions = functions,
                                .rank = number,
                                .span_start_ns = column[RANKS_span_start_ns][number],
                                .span_end_ns = column[RANKS_span_end_ns][number]};
    write_index_row(file, number);
    if (derived_rank_read(&rank)) {
        struct sweep_result result = write_timeline(&rank, file, column[RANKS_pid][number]);
        settle_rank(column, number, &result);
        derived_file_add_rows(file, TABLE_THREADS, &rank.thread_rows);
        derived_sums_write(&rank, file);
    }
    derived_rank_free(&rank);
    return !file->measured->failure.text[0] && !file->has_failed;
}

static struct trace_facts rate(struct trace_facts facts, const struct rows *ranks)
{
    int64_t *const *column = ranks->numbers;
    int64_t rated = 0;
    int64_t useful_sum_ns = 0;
    int64_t useful_max_ns = 0;
    bool is_known = true;
    for (size_t r = 0; r < ranks->count; r++) {
        int64_t useful_ns = column[RANKS_useful_ns][r];
        is_known &= !(column[RANKS_shortfalls][r] & SHORTFALLS_HIDING_NCCL);
        rated += useful_ns >= 0;
        useful_sum_ns += MAX(useful_ns, 0);
        useful_max_ns = MAX(useful_max_ns, useful_ns);
    }
    int64_t runtime_ns = 0;
    if (facts.runtime_s < 1e9)
        runtime_ns = llround(facts.runtime_s * 1e9);
    trace_facts_rate(&facts, is_known ? rated : 0, useful_sum_ns, useful_max_ns, runtime_ns);
    facts.format_version = trace_version_of(false, facts.format_version >= TRACE_THINNED);
    return facts;
}

static bool write_tables(struct derived_file *file)
{
    struct trace *measured = file->measured;
    struct device_functions functions;
    struct rows ranks = {0};
    bool well = device_functions_read(&functions, measured) &&
                trace_read(measured, TABLE_RANKS, 0, measured->facts.ranks, &ranks);
    for (int64_t rank = 0; rank < measured->facts.ranks && well; rank++)
        well = write_rank(file, &functions, &ranks, rank);
    if (well) {
        write_index_row(file, measured->facts.ranks);
        derived_file_add_rows(file, TABLE_RANKS, &ranks);
        struct trace_facts facts = rate(measured->facts, &ranks);
        well = trace_file_write_facts(file->file, &facts);
    }
    rows_free(&ranks);
    device_functions_free(&functions);
    return well;
}

static bool cannot_write(struct trace *trace, const char *path)
{
    return failure_set(&trace->failure, "cannot write %s: %s", path,
                       errno ? strerror(errno) : "HDF5 failed");
}

static hid_t create_file(const char *path)
{
    hid_t access = trace_hdf5_access();
    errno = 0;
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    H5Pclose(access);
    return file;
}

static bool fill_file(hid_t hdf5_file, struct trace *measured)
{
    struct derived_file *file = malloc(sizeof *file);
    if (!file)
        return trace_out_of_memory(measured);
    bool well = derived_file_open(file, measured, hdf5_file, rewritten, COUNT_OF(rewritten)) &&
                write_tables(file);
    well = derived_file_close(file) && well;
    free(file);
    return well;
}

bool derived_trace_write(struct trace *measured, const char *path)
{
    hid_t file = create_file(path);
    bool well = file >= 0 && fill_file(file, measured);
    well = H5Fclose(file) >= 0 && well;
    return well || cannot_write(measured, path);
}

bool derived_trace_substitute(struct trace *trace)
{
    if (!trace_version_has_devices(trace->facts.format_version))
        return true;
    char path[PATH_MAX];
    const char *folder = getenv("TMPDIR");
    if (!folder)
        folder = "/tmp";
    TEXT_SET(path, "%s/mpyprof.derived-XXXXXX", folder);
    SCOPED_FILE reserved = mkstemp(path);
    if (reserved < 0)
        return cannot_write(trace, path);
    hid_t file = create_file(path);
    /* Without a name, the file goes however this process ends. */
    unlink(path);
    if (file >= 0 && fill_file(file, trace))
        return trace_replace_file(trace, file);
    cannot_write(trace, path);
    H5Fclose(file);
    return false;
}
