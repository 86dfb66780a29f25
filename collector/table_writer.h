/* This module writes a table's rows into HDF5 datasets, alone or as one of a group of writers. */
#pragma once

#include "collector/table.h"
#include "common/process_group.h"
#include "format/trace_file.h"

/* A table as the whole group has sized it. */
struct table_plan {
    int64_t rows;      /* of all writers */
    int64_t most_rows; /* of any one writer */
    int64_t first_row;
    int64_t own_rows;
    struct extent extents[TRACE_MAX_COLUMNS];
};

struct table_writer {
    struct table *table;
    struct table_plan plan;
    hid_t group;
    hid_t types[TRACE_MAX_COLUMNS];
    hid_t datasets[TRACE_MAX_COLUMNS]; /* 0 for a constant column */
    hid_t transfer;
    int64_t next_row;
    int64_t rounds_left;
    size_t slab_capacity;
};

struct trace_output {
    hid_t file;
    hid_t collective; /* transfer properties for writing together, or H5P_DEFAULT when alone */
    bool compress;
    char *slab;
    size_t slab_bytes; /* a multiple of TABLE_WRITER_CHUNK_BYTES */
};

enum { TABLE_WRITER_CHUNK_BYTES = 512 << 10 }; /* of a table's columns together */

/* Whether the writers write the table together, so that none can write another table meanwhile. */
bool table_is_collective(const struct table_plan *plan, const struct table_schema *schema,
                         const struct trace_output *output);

/* Returns the most bytes that the table can take in the file. */
int64_t table_plan_bytes(const struct table_plan *plan, const struct table_schema *schema);

/*
 * These two are collective, and make the same HDF5 calls on every writer whatever fails. The writer
 * adds its rows between the two calls. Afterwards `table->failed` tells whether anything failed.
 */
void table_writer_open(struct table_writer *writer, struct table *table,
                       const struct table_plan *plan, const struct trace_output *output);
void table_writer_close(struct table_writer *writer);

/*
 * The writer leaves out a large table's columns that hold one value. This adds each such column as
 * a fill value with no storage. Parallel HDF5 cannot do so, so `file` must be open in one process
 * only.
 */
bool table_add_constants(hid_t file, const struct table_plan *plan,
                         const struct table_schema *schema);
bool table_has_constants(const struct table_plan *plan, const struct table_schema *schema);
