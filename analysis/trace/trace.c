#include "analysis/trace/trace.h"

#include "analysis/trace/trace_hdf5.h"
#include "common/file.h"
#include "common/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_BYTES_AT_ONCE = 1 << 30,
    MAX_DEFLATE_RATIO = 1100,
    CHUNK_CACHE_BYTES = 4 << 20,
    AHEAD_BYTES = 128 << 10,
};

struct column {
    hid_t dataset; /* 0 if the trace is older than the column */
    hid_t space;   /* 0 in the same case */
    hid_t type;    /* the type to read it as */
    size_t width;
    /* A read costs HDF5 microseconds, so small ones that follow each other are made together. */
    char *ahead;
    hsize_t ahead_first;
    hsize_t ahead_end;
    hsize_t last_end;
};

struct trace_handles {
    hid_t file;
    pthread_mutex_t reading; /* HDF5 serves one thread at a time */
    struct column columns[TABLE_COUNT][TRACE_MAX_COLUMNS];
};

bool trace_damaged(struct trace *trace, enum table_id table)
{
    return failure_set(&trace->failure, "%s is damaged: its %s table cannot be read", trace->path,
                       trace_schema[table].name);
}

bool trace_out_of_memory(struct trace *trace)
{
    return failure_set(&trace->failure, "not enough memory to read %s", trace->path);
}

bool trace_check_range(struct trace *trace, enum table_id table, const struct rows *rows,
                       int column, int64_t lowest, int64_t end)
{
    for (size_t i = 0; i < rows->count; i++)
        if (rows->numbers[column][i] < lowest || rows->numbers[column][i] >= end)
            return trace_damaged(trace, table);
    return true;
}

/* Tells apart the ways of not being an HDF5 file, for which HDF5 has one error. */
static bool look_at_file(struct trace *trace, int64_t *size_bytes)
{
    static const char signature[8] = "\211HDF\r\n\032\n";
    int file = open(trace->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return failure_set(&trace->failure, "cannot open %s: %s", trace->path, strerror(errno));
    struct stat status = {0};
    char start[sizeof signature] = "";
    fstat(file, &status);
    size_t compared = (size_t)MIN(status.st_size, (off_t)sizeof start);
    bool is_hdf5 =
        file_read_at(file, start, compared, 0) && memcmp(start, signature, compared) == 0;
    close(file);
    *size_bytes = status.st_size;
    const char *problem = NULL;
    if (S_ISDIR(status.st_mode))
        problem = "is a folder, not a trace";
    else if (!S_ISREG(status.st_mode))
        problem = "is not a regular file";
    else if (!status.st_size)
        problem = "is empty";
    else if (!is_hdf5)
        problem = "is not an mpyprof trace: it is not an HDF5 file";
    return !problem || failure_set(&trace->failure, "%s %s", trace->path, problem);
}

static bool open_column(struct trace *trace, enum table_id table, int column, int64_t file_bytes)
{
    const struct table_schema *schema = &trace_schema[table];
    char name[64];
    TEXT_SET(name, "%s/%s", schema->name, schema->columns[column].name);
    if (schema->columns[column].may_be_absent &&
        !H5Lexists(trace->handles->file, name, H5P_DEFAULT))
        return true;
    hid_t dataset = H5Dopen2(trace->handles->file, name, H5P_DEFAULT);
    hid_t space = H5Dget_space(dataset);
    hid_t type = H5Dget_type(dataset);
    int64_t rows = -1;
    if (H5Sget_simple_extent_ndims(space) == 1)
        rows = H5Sget_simple_extent_npoints(space);
    size_t width = H5Tget_size(type);
    bool is_text = schema->columns[column].type == COLUMN_TEXT;
    H5T_class_t wanted_class = H5T_INTEGER;
    size_t most_width = sizeof(int64_t);
    if (is_text) {
        wanted_class = H5T_STRING;
        most_width = TRACE_MAX_TEXT_BYTES;
    }
    bool typed = H5Tget_class(type) == wanted_class && H5Tis_variable_str(type) == 0 && width > 0 &&
                 width <= most_width;
    /* Numbers are read as stored, since HDF5 clears a megabyte for each read that it converts. */
    size_t read_width = sizeof(int64_t);
    if (is_text)
        read_width = width + 1;
    else if (H5Tget_sign(type) == H5T_SGN_2 && !(width & (width - 1)))
        read_width = width;
    trace->handles->columns[table][column] = (struct column){
        .dataset = dataset,
        .space = space,
        .type = is_text ? trace_file_text_type(read_width) : trace_file_integer_type(read_width),
        .width = read_width};
    H5Tclose(type);
    if (column == 0)
        trace->rows[table] = rows;
    return typed && rows >= 0 && rows == trace->rows[table] &&
           rows / MAX_DEFLATE_RATIO <= file_bytes / (int64_t)width;
}

static bool table_is_absent(const struct trace *trace, int table)
{
    return table < RANK_TABLE_COUNT && trace_schema[TABLE_INDEX].columns[table].may_be_absent &&
           !H5Lexists(trace->handles->file, trace_schema[table].name, H5P_DEFAULT);
}

static bool read_index(struct trace *trace)
{
    int64_t ranks = trace->facts.ranks;
    struct rows rows = {0};
    if (ranks < 1 || trace->rows[TABLE_RANKS] != ranks || trace->rows[TABLE_INDEX] != ranks + 1)
        return trace_damaged(trace, TABLE_INDEX);
    bool well = trace_read(trace, TABLE_INDEX, 0, ranks + 1, &rows);
    memcpy(trace->index, rows.numbers, sizeof trace->index);
    for (int t = 0; t < RANK_TABLE_COUNT && well; t++) {
        well = trace->index[t][0] == 0 && trace->index[t][ranks] == trace->rows[t];
        for (int64_t r = 0; r < ranks; r++)
            well &= trace->index[t][r] <= trace->index[t][r + 1];
    }
    return well || trace_damaged(trace, TABLE_INDEX);
}

hid_t trace_hdf5_access(void)
{
    hid_t access = trace_file_access();
    H5Pset_cache(access, 0, 521, CHUNK_CACHE_BYTES, 1);
    H5Pset_sieve_buf_size(access, 0);
    H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
    return access;
}

hid_t trace_hdf5_file(const struct trace *trace)
{
    return trace->handles->file;
}

/* Takes the file over. */
static bool open_tables(struct trace *trace, hid_t file, int64_t file_bytes)
{
    const char *path = trace->path;
    trace->handles = calloc(1, sizeof *trace->handles);
    if (!trace->handles) {
        H5Fclose(file);
        return trace_out_of_memory(trace);
    }
    pthread_mutex_init(&trace->handles->reading, NULL);
    trace->handles->file = file;
    if (!trace_file_read_facts(trace->handles->file, &trace->facts))
        return failure_set(&trace->failure, "%s is an HDF5 file, but not an mpyprof trace", path);
    if (trace->facts.format_version > TRACE_FORMAT_VERSION)
        return failure_set(&trace->failure,
                           "%s has trace format version %" PRId64
                           ", and this mpyprof reads up to version %d",
                           path, trace->facts.format_version, TRACE_FORMAT_VERSION);
    for (int t = 0; t < TABLE_COUNT; t++)
        for (int column = 0; column < trace_schema[t].column_count && !table_is_absent(trace, t);
             column++)
            if (!open_column(trace, t, column, file_bytes))
                return trace_damaged(trace, t);
    return read_index(trace);
}

bool trace_open(struct trace *trace, const char *path)
{
    *trace = (struct trace){.path = path};
    int64_t file_bytes = 0;
    if (!look_at_file(trace, &file_bytes))
        return false;
    hid_t access = trace_hdf5_access();
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, access);
    H5Pclose(access);
    if (file < 0)
        return failure_set(&trace->failure, "%s is truncated or damaged: HDF5 cannot open it",
                           path);
    return open_tables(trace, file, file_bytes);
}

bool trace_replace_file(struct trace *trace, hid_t file)
{
    trace_close(trace);
    *trace = (struct trace){.path = trace->path, .is_snapshot = trace->is_snapshot};
    hsize_t file_bytes = 0;
    H5Fget_filesize(file, &file_bytes);
    return open_tables(trace, file, (int64_t)file_bytes);
}

void trace_close(struct trace *trace)
{
    for (int t = 0; t < TABLE_COUNT && trace->handles; t++) {
        for (const struct column *column = trace->handles->columns[t];
             column < trace->handles->columns[t] + TRACE_MAX_COLUMNS; column++) {
            if (!column->dataset)
                continue;
            free(column->ahead);
            H5Sclose(column->space);
            H5Tclose(column->type);
        }
    }
    if (trace->handles)
        H5Fclose(trace->handles->file);
    free(trace->handles);
    for (int t = 0; t < RANK_TABLE_COUNT; t++)
        free(trace->index[t]);
}

/*
 * Widens from the last block back, so that `numbers` and `stored` may be the same place. A block is
 * copied aside and has a fixed length, which lets the compiler widen several numbers with one
 * instruction.
 */
static void widen(int64_t *numbers, const char *stored, size_t count, size_t width)
{
    enum { BLOCK = 16 };
#define WIDEN(type) \
    if (width == sizeof(type)) { \
        type narrow[BLOCK]; /* NOLINT(bugprone-macro-parentheses) */ \
        for (; count % BLOCK; count--) { \
            memcpy(narrow, stored + (count - 1) * width, sizeof *narrow); \
            numbers[count - 1] = (int64_t)narrow[0]; \
        } \
        for (; count; count -= BLOCK) { \
            memcpy(narrow, stored + (count - BLOCK) * width, sizeof narrow); \
            for (size_t i = 0; i < BLOCK; i++) \
                (numbers + count - BLOCK)[i] = (int64_t)narrow[i]; \
        } \
    }
    WIDEN(int8_t)
    WIDEN(int16_t)
    WIDEN(int32_t)
#undef WIDEN
}

static bool read_stored(const struct column *column, hsize_t first, hsize_t count, void *stored)
{
    hid_t memory = H5Screate_simple(1, &count, NULL);
    bool well =
        H5Sselect_hyperslab(column->space, H5S_SELECT_SET, &first, NULL, &count, NULL) >= 0 &&
        H5Dread(column->dataset, column->type, memory, column->space, H5P_DEFAULT, stored) >= 0;
    H5Sclose(memory);
    return well;
}

/*
 * Returns the rows as they are stored, if they have been or can be read ahead. Otherwise returns
 * NULL.
 */
static const char *read_ahead(struct column *column, hsize_t first, hsize_t count, hsize_t rows)
{
    hsize_t room = AHEAD_BYTES / column->width;
    bool follows = first && first == column->last_end && count <= room / 2 && first + count <= rows;
    column->last_end = first + count;
    if (first < column->ahead_first || first + count > column->ahead_end) {
        if (!follows)
            return NULL;
        if (!column->ahead)
            column->ahead = malloc(AHEAD_BYTES);
        if (!column->ahead)
            return NULL;
        room = MIN(room, rows - first);
        column->ahead_first = first;
        column->ahead_end = first;
        if (read_stored(column, first, room, column->ahead))
            column->ahead_end += room;
    }
    if (column->ahead_end > first)
        return column->ahead + (first - column->ahead_first) * column->width;
    return NULL;
}

static bool read_column(struct trace *trace, enum table_id table, int number, hsize_t first,
                        bool is_wanted, struct rows *rows)
{
    struct column *column = &trace->handles->columns[table][number];
    bool is_text = trace_schema[table].columns[number].type == COLUMN_TEXT;
    hsize_t count = rows->count;
    size_t item_bytes = sizeof(int64_t);
    if (is_text && column->dataset)
        item_bytes = column->width;
    else if (is_text)
        item_bytes = 1;
    void *values = NULL;
    if (count < MAX_BYTES_AT_ONCE / item_bytes)
        values = malloc((count + 1) * item_bytes);
    if (!values)
        return trace_out_of_memory(trace);
    rows->text_bytes[number] = is_text ? item_bytes : 0;
    if (is_text)
        rows->texts[number] = values;
    else
        rows->numbers[number] = values;
    if (!column->dataset || !is_wanted) {
        memset(values, 0, count * item_bytes);
        for (size_t i = 0; i < count && !is_text && is_wanted; i++)
            rows->numbers[number][i] = trace_schema[table].columns[number].absent_value;
        return true;
    }
    const char *stored = NULL;
    if (count)
        stored = read_ahead(column, first, count, (hsize_t)trace->rows[table]);
    if (count && !stored && !read_stored(column, first, count, values))
        return trace_damaged(trace, table);
    if (column->width < item_bytes)
        widen(values, stored ? stored : values, count, column->width);
    else if (stored)
        memcpy(values, stored, count * item_bytes);
    return true;
}

bool trace_read_columns(struct trace *trace, enum table_id table, uint64_t wanted, int64_t first,
                        int64_t count, struct rows *rows)
{
    rows_free(rows);
    rows->count = (size_t)count;
    bool well = true;
    pthread_mutex_lock(&trace->handles->reading);
    for (int column = 0; column < trace_schema[table].column_count && well; column++)
        well = read_column(trace, table, column, (hsize_t)first, wanted >> column & 1, rows);
    pthread_mutex_unlock(&trace->handles->reading);
    if (!well)
        rows_free(rows);
    return well;
}

bool trace_read(struct trace *trace, enum table_id table, int64_t first, int64_t count,
                struct rows *rows)
{
    return trace_read_columns(trace, table, UINT64_MAX, first, count, rows);
}

struct trace trace_for_thread(const struct trace *trace)
{
    pthread_mutex_lock(&trace->handles->reading);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL); /* some builds of HDF5 keep this setting by thread */
    pthread_mutex_unlock(&trace->handles->reading);
    return *trace;
}

int64_t trace_rank_rows(const struct trace *trace, enum table_id table, int64_t rank)
{
    return trace->index[table][rank + 1] - trace->index[table][rank];
}

bool trace_read_rank(struct trace *trace, enum table_id table, int64_t rank, struct rows *rows)
{
    int64_t count = trace_rank_rows(trace, table, rank);
    if (!count)
        rows_free(rows);
    return !count || trace_read(trace, table, trace->index[table][rank], count, rows);
}

bool trace_read_nodes(struct trace *trace, int64_t rank, struct rows *nodes)
{
    int64_t functions = trace->rows[TABLE_FUNCTIONS];
    if (!trace_read_rank(trace, TABLE_NODES, rank, nodes) ||
        !trace_check_range(trace, TABLE_NODES, nodes, NODES_function, 0, functions) ||
        !trace_check_range(trace, TABLE_NODES, nodes, NODES_site, -1, functions) ||
        !trace_check_range(trace, TABLE_NODES, nodes, NODES_origin, -1, (int64_t)nodes->count) ||
        !trace_check_range(trace, TABLE_NODES, nodes, NODES_thread, 0,
                           trace_rank_rows(trace, TABLE_THREADS, rank)))
        return false;
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->numbers[NODES_parent][i] < -1 || nodes->numbers[NODES_parent][i] >= (int64_t)i)
            return trace_damaged(trace, TABLE_NODES);
    return true;
}

bool trace_read_with_nodes(struct trace *trace, enum table_id table, int node_column,
                           int site_column, int64_t rank, struct rows *rows, struct rows *nodes)
{
    return trace_read_rank(trace, table, rank, rows) && trace_read_nodes(trace, rank, nodes) &&
           trace_check_range(trace, table, rows, node_column, -1, (int64_t)nodes->count) &&
           trace_check_range(trace, table, rows, site_column, -1, trace->rows[TABLE_FUNCTIONS]);
}

bool rows_make(struct trace *trace, enum table_id table, size_t capacity, struct rows *rows)
{
    rows_free(rows);
    for (int column = 0; column < trace_schema[table].column_count; column++) {
        rows->numbers[column] = calloc(capacity + 1, sizeof(int64_t));
        if (!rows->numbers[column])
            return trace_out_of_memory(trace);
    }
    return true;
}

void rows_free(struct rows *rows)
{
    for (int column = 0; column < TRACE_MAX_COLUMNS; column++) {
        /* Most tables have few columns, and a wide job frees rows millions of times. */
        if (!rows->numbers[column] && !rows->texts[column])
            continue;
        free(rows->numbers[column]);
        free(rows->texts[column]);
    }
    memset(rows, 0, sizeof *rows);
}

uint64_t trace_communicator_id(const struct rows *communicators, size_t row, int64_t rank)
{
    int64_t *const *column = communicators->numbers;
    /* Each rank's MPI_COMM_SELF, and what is made from it, is its own. */
    if (column[COMMUNICATORS_size][row] == 1 &&
        column[COMMUNICATORS_kind][row] != COMMUNICATOR_INTER)
        return hash_add(hash_add(0, (uint64_t)rank), row);
    return (uint64_t)column[COMMUNICATORS_id][row];
}
