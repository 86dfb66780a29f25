/*
 * This module is the one kind of table, which a sheet shows as text, as part of a page, as CSV or
 * as JSON. A row is an array of cells, and each cell describes its column beside its value:
 *
 *     {CELL_SECONDS("mean_s", function->mean_s), .heading = "mean"}
 *
 * Rows are printed as they come, so a table needs no memory. A row may hold inner rows, such as one
 * for each rank. All of a table's rows of one depth have the same cells in the same order.
 */
#pragma once

#include "common/array.h"
#include "tools/sheet.h"

/* NULL, a negative integer and NaN are unknown: "?" or "-" in words, empty in CSV, null in JSON. */
enum cell_unit {
    UNIT_TEXT,
    UNIT_FLAG,
    UNIT_INTEGER, /* such as a rank, which is never rounded */
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_MEMORY,
    UNIT_REAL, /* this unit and those below it are in `real` */
    UNIT_SECONDS,
    UNIT_SHARE,   /* of 1 */
    UNIT_PERCENT, /* of 100 */
    UNIT_GIGA,    /* every format shows it in thousands of millions */
    UNIT_BAR,     /* a share that is drawn */
};

struct cell {
    const char *key;          /* in JSON and CSV; NULL leaves the cell out of JSON */
    const char *csv_key;      /* if CSV has another key, or JSON has none */
    const char *estimate_key; /* under which JSON and CSV give `is_estimate` */
    const char *heading;      /* in text and on a page; NULL leaves the cell out of both */
    const char *words;        /* printable; if given, people read this in place of the value */
    union {
        const char *text;
        int64_t integer;
        double real;
    };
    enum cell_unit unit;
    short width;      /* in text; 0 gives a figure 8 columns */
    bool is_estimate; /* people see a ~, unless the heading starts with one */
    bool is_absent;   /* no format has the cell, but CSV keeps its column */
};

#define CELL_TEXT(name, value) .key = (name), .unit = UNIT_TEXT, .text = (value)
/* An empty name is unknown. */
#define CELL_NAME(name, value) CELL_TEXT(name, cell_known_name(value))
#define CELL_FLAG(name, value) .key = (name), .unit = UNIT_FLAG, .integer = (value)
#define CELL_INTEGER(name, value) .key = (name), .unit = UNIT_INTEGER, .integer = (value)
#define CELL_COUNT(name, value) .key = (name), .unit = UNIT_COUNT, .integer = (value)
#define CELL_BYTES(name, value) .key = (name), .unit = UNIT_BYTES, .integer = (value)
#define CELL_MEMORY(name, value) .key = (name), .unit = UNIT_MEMORY, .integer = (value)
#define CELL_REAL(name, value) .key = (name), .unit = UNIT_REAL, .real = (value)
#define CELL_SECONDS(name, value) .key = (name), .unit = UNIT_SECONDS, .real = (value)
#define CELL_SHARE(name, value) .key = (name), .unit = UNIT_SHARE, .real = (value)
#define CELL_PERCENT(name, value) .key = (name), .unit = UNIT_PERCENT, .real = (value)
#define CELL_GIGA(name, value) .key = (name), .unit = UNIT_GIGA, .real = (value)
/* These three are only for people. The caller has made the words printable. */
#define CELL_WORDS(value) .unit = UNIT_TEXT, .words = (value)
#define CELL_FIGURE(value) .unit = UNIT_REAL, .words = (value)
#define CELL_BAR(value) .unit = UNIT_BAR, .real = (value)

static inline const char *cell_known_name(const char *name)
{
    if (!name || !name[0])
        return NULL;
    return name;
}

enum { TABLE_MOST_CSV_COLUMNS = 24 };

struct table {
    struct sheet *sheet;
    const char *key;
    const char *csv_keys;
    size_t rows; /* the outer ones that were printed so far */

    /* The caller may set these before the first row. */
    bool follows_text;    /* no blank line precedes the table */
    bool has_inner_csv;   /* CSV has a line for each inner row, which repeats the outer row */
    size_t of_rows;       /* if fewer rows are printed, people are told how many are left out */
    const char *row_noun; /* what people are told the rows are, such as "paths" */

    /* The caller may set this before any row of a pass, to give null in every list. */
    bool row_is_unknown;

    /* The rest is private. */
    int depth;
    const struct cell *outer_cells;
    size_t outer_count;
    size_t worded_columns; /* 0 until the headings are printed */
    int last_column_at;
    size_t csv_column_count;
    struct csv_column {
        short cell; /* -1 if no cell has the column's key */
        bool is_outer;
        bool is_estimate_flag;
    } csv_columns[TABLE_MOST_CSV_COLUMNS];
    struct {
        bool is_active;
        bool is_open;
        bool has_next;
        size_t cell;
    } lists;
};

/*
 * JSON gets a list under `key`; without a key, its rows go into whatever is open. CSV gets the
 * cells that `csv_keys` names, in that order and under one header for the sheet; without keys it
 * gets nothing. In words, a table without rows prints nothing.
 */
struct table table_begin(struct sheet *sheet, const char *key, const char *csv_keys);
void table_end(struct table *table);

/*
 * Opens a row. Until the row is closed, its cells must last, further rows are inner ones, and the
 * sheet's JSON takes more keys for it. `key` is NULL for a row within a list.
 */
void table_open_row(struct table *table, const char *key, const struct cell *cells, size_t count);
void table_close_row(struct table *table);
#define TABLE_OPEN_ROW(table, key, cells) table_open_row(table, key, cells, COUNT_OF(cells))
#define TABLE_PRINT_ROW(table, cells) (TABLE_OPEN_ROW(table, NULL, cells), table_close_row(table))

/* Prints a table of one row, which JSON gets as an object under `key`. */
void table_print_object(struct sheet *sheet, const char *key, const struct cell *cells,
                        size_t count);
#define TABLE_PRINT_OBJECT(sheet, key, cells) table_print_object(sheet, key, cells, COUNT_OF(cells))

/* Tells people more about the last row, beneath its last column. The words are printable. */
void table_print_remark(struct table *table, const char *words);

/*
 * The caller prints the same rows once for each time that this returns true. JSON gets a list for
 * each of their columns, at one pass for each. The other formats take one pass.
 */
bool table_next_pass(struct table *table);
