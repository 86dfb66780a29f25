#include "tests/unit/planted_trace.h"

#include "format/trace_file.h"

#include <stdlib.h>
#include <string.h>

enum { TEXT_BYTES = 16 };

static const struct {
    enum function_kind kind;
    char name[TEXT_BYTES];
} functions[PLANTED_FUNCTIONS] = {
    [STEP] = {FUNCTION_REGION, "step"},
    [SOLVE] = {FUNCTION_PYTHON, "solve"},
    [ASSEMBLE] = {FUNCTION_PYTHON, "assemble"},
    [OUTPUT] = {FUNCTION_PYTHON, "output"},
    [DGEMM] = {FUNCTION_KERNEL, "dgemm"},
    [INIT] = {FUNCTION_MPI, "MPI_Init"},
    [FINALIZE] = {FUNCTION_MPI, "MPI_Finalize"},
    [BLOCKING] = {FUNCTION_MPI, "MPI_Wait"},
    [TEST] = {FUNCTION_MPI, "MPI_Test"},
    [CANCEL] = {FUNCTION_MPI, "MPI_Cancel"},
    [ALLTOALLV] = {FUNCTION_MPI, "MPI_Alltoallv"},
};

static int rank_count;
static int64_t clock_error_ns;
static struct planted_rank {
    ARRAY(struct event) events;
    ARRAY(struct operation) operations;
    int64_t now_ns;
    int64_t step_start_ns;
    int64_t steps;
} ranks[MOST_RANKS];

struct row {
    int64_t values[TRACE_MAX_COLUMNS];
};
static ARRAY(struct row) tables[TABLE_COUNT];

static void require(bool well)
{
    if (!well)
        abort();
}

#define ADD_ROW(table, ...) require(ARRAY_PUSH(tables[TABLE_##table], (struct row){{__VA_ARGS__}}))

void plant_ranks(int count)
{
    rank_count = count;
    clock_error_ns = 0;
    for (int rank = 0; rank < count; rank++) {
        free(ranks[rank].events.items);
        free(ranks[rank].operations.items);
        ranks[rank] = (struct planted_rank){0};
        plant_call(rank, INIT, 0);
    }
}

int planted_ranks(void)
{
    return rank_count;
}

void plant_call(int rank, enum planted_function function, int64_t end_ms)
{
    struct planted_rank *own = &ranks[rank];
    require(ARRAY_PUSH(own->events, (struct event){.start_ns = own->now_ns,
                                                   .end_ns = end_ms * MS,
                                                   .node = function,
                                                   .calls = 1}));
    own->now_ns = end_ms * MS;
}

void plant_operation(int rank, struct operation operation)
{
    require(ARRAY_PUSH(ranks[rank].operations, operation));
    ranks[rank].events.items[ranks[rank].events.count - 1].operations++;
}

void plant_step(int rank)
{
    struct planted_rank *own = &ranks[rank];
    require(ARRAY_PUSH(own->events, (struct event){.start_ns = own->step_start_ns,
                                                   .end_ns = own->now_ns,
                                                   .node = STEP,
                                                   .calls = 1}));
    own->step_start_ns = own->now_ns;
    own->steps++;
}

void plant_clock_error(int64_t error_ms)
{
    clock_error_ns = error_ms * MS;
}

static void add_rank(const struct planted_rank *rank, bool reversed)
{
    ADD_ROW(RANKS, [RANKS_state] = RANK_COMPLETE, [RANKS_span_end_ns] = rank->now_ns,
            [RANKS_end_ns] = rank->now_ns, [RANKS_timeline_end_ns] = rank->now_ns,
            [RANKS_clock_error_ns] = clock_error_ns);
    ADD_ROW(THREADS, [THREADS_main] = true, [THREADS_events] = (int64_t)rank->events.count,
            [THREADS_operations] = (int64_t)rank->operations.count);
    ADD_ROW(TOTALS, [TOTALS_function] = STEP, [TOTALS_calls] = rank->steps);
    for (int function = 0; function < PLANTED_FUNCTIONS; function++)
        ADD_ROW(NODES, [NODES_parent] = function == STEP ? -1 : STEP, [NODES_function] = function,
                [NODES_site] = -1);
    for (int communicator = WORLD; communicator <= DUPLICATE; communicator++)
        ADD_ROW(COMMUNICATORS, [COMMUNICATORS_id] = communicator + 1,
                [COMMUNICATORS_size] = rank_count);
    for (size_t i = 0; i < rank->events.count; i++) {
        struct event event = rank->events.items[i];
        ADD_ROW(
            TIMELINE, [TIMELINE_start_ns] = event.start_ns,
            [TIMELINE_duration_ns] = event.end_ns - event.start_ns, [TIMELINE_node] = event.node,
            [TIMELINE_calls] = event.calls, [TIMELINE_operations] = event.operations);
    }
    for (size_t i = 0; i < rank->operations.count; i++) {
        struct operation operation = rank->operations.items[i];
        int64_t peer = operation.peer;
        if (reversed && operation.peer >= 0)
            peer = rank_count - 1 - operation.peer;
        ADD_ROW(OPERATIONS, [OPERATIONS_envelope] = (int64_t)i,
                [OPERATIONS_request] = operation.request);
        ADD_ROW(ENVELOPES, [ENVELOPES_kind] = operation.kind,
                [ENVELOPES_communicator] = operation.communicator, [ENVELOPES_peer] = peer,
                [ENVELOPES_tag] = operation.tag, [ENVELOPES_bytes] = operation.bytes);
    }
}

static void add_index_row(void)
{
    struct row row = {0};
    for (int table = 0; table < RANK_TABLE_COUNT; table++)
        row.values[table] = (int64_t)tables[table].count;
    require(ARRAY_PUSH(tables[TABLE_INDEX], row));
}

/* The only texts are the functions' names. */
static void write_column(hid_t group, int table, int column)
{
    const struct column_schema *schema = &trace_schema[table].columns[column];
    hsize_t count = tables[table].count;
    int64_t *values = calloc(count + 1, TEXT_BYTES);
    require(values);
    for (size_t i = 0; i < count; i++) {
        if (schema->type != COLUMN_TEXT)
            values[i] = tables[table].items[i].values[column];
        else if (table == TABLE_FUNCTIONS && column == FUNCTIONS_name)
            memcpy((char *)values + i * TEXT_BYTES, functions[i].name, TEXT_BYTES);
    }
    hid_t type;
    if (schema->type == COLUMN_TEXT)
        type = trace_file_text_type(TEXT_BYTES);
    else
        type = trace_file_integer_type(sizeof *values);
    hid_t space = H5Screate_simple(1, &count, NULL);
    hid_t dataset =
        H5Dcreate2(group, schema->name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    require(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    H5Dclose(dataset);
    H5Sclose(space);
    H5Tclose(type);
    free(values);
}

void planted_trace_write(const char *path, bool reversed)
{
    for (int function = 0; function < PLANTED_FUNCTIONS; function++)
        ADD_ROW(FUNCTIONS, [FUNCTIONS_kind] = functions[function].kind);
    add_index_row();
    for (int rank = 0; rank < rank_count; rank++) {
        add_rank(&ranks[reversed ? rank_count - 1 - rank : rank], reversed);
        add_index_row();
    }
    hid_t access = trace_file_access();
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    struct trace_facts facts = {.format = TRACE_FORMAT_NAME,
                                .format_version = TRACE_PLAIN,
                                .ranks = rank_count,
                                .mode = MODE_TRACE};
    require(trace_file_write_facts(file, &facts));
    for (int table = 0; table < TABLE_COUNT; table++) {
        hid_t group =
            H5Gcreate2(file, trace_schema[table].name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        for (int column = 0; column < trace_schema[table].column_count; column++)
            write_column(group, table, column);
        H5Gclose(group);
        tables[table].count = 0;
    }
    H5Pclose(access);
    require(H5Fclose(file) >= 0);
}
