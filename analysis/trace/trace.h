/*
 * This module reads a trace's tables. The file may hold anything; the first failure is kept in the
 * trace.
 */
#pragma once

#include "common/text.h"
#include "format/trace_schema.h"

struct trace_handles;

struct trace {
    const char *path;
    bool is_snapshot; /* `path` is the spool or checkpoint that it was just made from */
    struct trace_facts facts;
    int64_t rows[TABLE_COUNT];
    int64_t *index[RANK_TABLE_COUNT]; /* by rank, and one past the last: its first row */
    struct failure failure;
    struct trace_handles *handles;
};

/* This holds some rows of a table, by column. Zero-initialise it; it may be read into again. */
struct rows {
    size_t count;
    int64_t *numbers[TRACE_MAX_COLUMNS];
    char *texts[TRACE_MAX_COLUMNS];
    size_t text_bytes[TRACE_MAX_COLUMNS];
};

bool trace_open(struct trace *trace, const char *path);
void trace_close(struct trace *trace);
/*
 * Returns a copy that shares the open file but has a failure of its own, for the calling thread. Do
 * not close the copy.
 */
struct trace trace_for_thread(const struct trace *trace);

bool trace_read(struct trace *trace, enum table_id table, int64_t first, int64_t count,
                struct rows *rows);
/* `wanted` has a bit for each column. The other columns are left 0. */
bool trace_read_columns(struct trace *trace, enum table_id table, uint64_t wanted, int64_t first,
                        int64_t count, struct rows *rows);
bool trace_read_rank(struct trace *trace, enum table_id table, int64_t rank, struct rows *rows);
/* Reads a rank's nodes, and checks that their functions, sites and parents exist. */
bool trace_read_nodes(struct trace *trace, int64_t rank, struct rows *nodes);
/* Reads a rank's rows of a table that has a column of nodes and one of sites, and its nodes. */
bool trace_read_with_nodes(struct trace *trace, enum table_id table, int node_column,
                           int site_column, int64_t rank, struct rows *rows, struct rows *nodes);
int64_t trace_rank_rows(const struct trace *trace, enum table_id table, int64_t rank);
/*
 * Returns the id of a row of the rank's communicators, or 0 if it is unknown. All members of the
 * communicator get the same id, and no others do.
 */
uint64_t trace_communicator_id(const struct rows *communicators, size_t row, int64_t rank);
/* Empties `rows`, and gives it room for `capacity` rows of numbers, all 0. */
bool rows_make(struct trace *trace, enum table_id table, size_t capacity, struct rows *rows);
void rows_free(struct rows *rows);

static inline const char *rows_text(const struct rows *rows, int column, size_t row)
{
    return rows->texts[column] + row * rows->text_bytes[column];
}

/* Both note the failure and return false. */
bool trace_damaged(struct trace *trace, enum table_id table);
bool trace_out_of_memory(struct trace *trace);
/*
 * Returns whether every value of the column is at least `lowest` and less than `end`. If not, the
 * trace gets a failure.
 */
bool trace_check_range(struct trace *trace, enum table_id table, const struct rows *rows,
                       int column, int64_t lowest, int64_t end);
