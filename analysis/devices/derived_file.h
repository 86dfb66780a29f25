/*
 * This module writes the HDF5 file of a derived trace. Some tables are written anew, row by row,
 * and the rest are copied.
 */
#pragma once

#include "analysis/trace/trace.h"
#include "analysis/trace/trace_hdf5.h"

struct derived_table {
    int64_t rows;    /* added so far */
    size_t buffered; /* the rows that are not written yet */
    hid_t datasets[TRACE_MAX_COLUMNS];
    int64_t *buffers[TRACE_MAX_COLUMNS]; /* NULL for a column of text, which is copied */
};

struct derived_file {
    struct trace *measured;
    hid_t file;
    bool has_failed;
    struct derived_table tables[TABLE_COUNT];
};

/* `rewritten` lists the tables whose numbers will be added. Close the file either way. */
bool derived_file_open(struct derived_file *file, struct trace *measured, hid_t hdf5_file,
                       const enum table_id *rewritten, size_t count);
/* `cells` has a number for each of the table's columns. */
void derived_file_add(struct derived_file *file, enum table_id table, const int64_t *cells);
void derived_file_add_rows(struct derived_file *file, enum table_id table, const struct rows *rows);
/* Adds a rank's rows as they are in the measured trace. */
void derived_file_copy_rank(struct derived_file *file, enum table_id table, int64_t rank);
/* Leaves the HDF5 file open. Returns false if any write has failed. */
bool derived_file_close(struct derived_file *file);
