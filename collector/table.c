#include "collector/table.h"

#include <sys/param.h>

static void include_numbers(struct extent *extent, const int64_t *numbers, size_t count)
{
    int64_t greatest = extent->greatest;
    int64_t least = ~extent->not_least;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        greatest = MAX(numbers[i], greatest);
        least = MIN(numbers[i], least);
    }
    *extent = (struct extent){greatest, ~least};
}

ALWAYS_INLINE void store_numbers(char *slab, size_t width, const int64_t *numbers, size_t count)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        table_store(slab, i, width, numbers[i]);
}

static void store_column(char *slab, size_t width, const int64_t *numbers, size_t count)
{
    if (width == 1)
        store_numbers(slab, 1, numbers, count);
    else if (width == 2)
        store_numbers(slab, 2, numbers, count);
    else if (width == 4)
        store_numbers(slab, 4, numbers, count);
    else
        memcpy(slab, numbers, count * sizeof *numbers);
}

void table_add_batch(struct table *table, struct table_batch *batch)
{
    size_t rows = table->phase == TABLE_IDLE ? 0 : batch->rows;
    batch->rows = 0;
    table->rows += (int64_t)rows;
    for (int i = 0; i < table->schema->column_count && table->phase == TABLE_SIZING; i++)
        include_numbers(&table->extents[i], batch->numbers[i], rows);
    for (size_t done = 0, count; done < rows && table->phase == TABLE_WRITING; done += count) {
        size_t room = table->slab_limit - table->slab_rows;
        count = MIN(rows - done, room);
        for (int i = 0; i < table->schema->column_count; i++)
            store_column(table->slab[i] + table->slab_rows * table->widths[i], table->widths[i],
                         batch->numbers[i] + done, count);
        table->slab_rows += count;
        if (table->slab_rows == table->slab_limit)
            table->flush(table);
    }
}
