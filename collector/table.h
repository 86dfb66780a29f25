/*
 * This module makes each of the trace's tables a place to put rows. A table is filled twice with
 * the same rows: first to count them and to find how wide the columns must be, then to write them,
 * a slab at a time. So memory does not grow with the length of the run.
 */
#pragma once

#include "common/compiler.h"
#include "format/trace_schema.h"

#include <string.h>

union cell {
    int64_t number;
    const char *text;
};

enum table_phase { TABLE_IDLE, TABLE_SIZING, TABLE_WRITING };

/*
 * The range of a column's numbers, or of its texts' lengths. Two extents are merged by taking the
 * maximum of each field.
 */
struct extent {
    int64_t greatest;
    int64_t not_least; /* the least number, with its bits inverted */
};

ALWAYS_INLINE void extent_include(struct extent *extent, int64_t number)
{
    if (UNLIKELY(number > extent->greatest))
        extent->greatest = number;
    if (UNLIKELY(~number > extent->not_least))
        extent->not_least = ~number;
}

struct table {
    const struct table_schema *schema;
    enum table_phase phase;
    bool failed;
    int64_t rows; /* added in this phase */

    struct extent extents[TRACE_MAX_COLUMNS]; /* while the table is being sized */

    /* The rest is used while the table is being written. */
    size_t widths[TRACE_MAX_COLUMNS];
    char *slab[TRACE_MAX_COLUMNS];
    size_t slab_rows;
    size_t slab_limit;
    void (*flush)(struct table *);
    void *writer;
};

static inline void table_begin_sizing(struct table *table, enum table_id id)
{
    *table = (struct table){.schema = &trace_schema[id], .phase = TABLE_SIZING};
    for (int i = 0; i < TRACE_MAX_COLUMNS; i++)
        table->extents[i] = (struct extent){INT64_MIN, INT64_MIN};
}

ALWAYS_INLINE void table_store(char *slab, size_t row, size_t width, int64_t number)
{
    if (width == 1)
        ((int8_t *)slab)[row] = (int8_t)number;
    else if (width == 2)
        ((int16_t *)slab)[row] = (int16_t)number;
    else if (width == 4)
        ((int32_t *)slab)[row] = (int32_t)number;
    else
        ((int64_t *)slab)[row] = number;
}

/* Returns what an extent covers of a cell, which is its number or the length of its text. */
ALWAYS_INLINE int64_t table_cell_measure(union cell cell, bool is_text)
{
    if (!is_text)
        return cell.number;
    if (!cell.text)
        return 0;
    return (int64_t)strnlen(cell.text, TRACE_MAX_TEXT_BYTES);
}

ALWAYS_INLINE void table_add(struct table *table, const union cell *cells, int count,
                             uint64_t text_columns)
{
    if (table->phase == TABLE_IDLE)
        return;
    table->rows++;
    if (table->phase == TABLE_SIZING) {
#pragma GCC unroll 8
        for (int i = 0; i < count; i++)
            extent_include(&table->extents[i], table_cell_measure(cells[i], text_columns >> i & 1));
        return;
    }
    size_t row = table->slab_rows;
#pragma GCC unroll 8
    for (int i = 0; i < count; i++) {
        if (text_columns >> i & 1)
            strncpy(table->slab[i] + row * table->widths[i], cells[i].text ? cells[i].text : "",
                    table->widths[i]);
        else
            table_store(table->slab[i], row, table->widths[i], cells[i].number);
    }
    table->slab_rows = row + 1;
    if (table->slab_rows == table->slab_limit)
        table->flush(table);
}

/*
 * A batch holds rows of a long table of numbers. They are added a column at a time, which is much
 * quicker.
 */
enum { TABLE_BATCH_ROWS = 504, TABLE_BATCH_COLUMNS = TIMELINE_COLUMN_COUNT };

struct table_batch {
    size_t rows;
    int64_t numbers[TABLE_BATCH_COLUMNS][TABLE_BATCH_ROWS];
};

/* Adds the batch's rows to the table, and empties the batch. */
void table_add_batch(struct table *table, struct table_batch *batch);

/*
 * Adds a row, as in TABLE_ADD(table, NODES, [NODES_calls] = {3}). The columns left out are 0 or
 * empty.
 */
#define TABLE_ADD(table, T, ...) \
    table_add(table, (const union cell[T##_COLUMN_COUNT]){__VA_ARGS__}, T##_COLUMN_COUNT, \
              T##_COLUMNS(TEXT_COLUMN_BIT, T) 0)
#define TEXT_COLUMN_BIT(T, name, type, ...) \
    (uint64_t)(COLUMN_##type == COLUMN_TEXT) << T##_##name | /* NOLINT */
