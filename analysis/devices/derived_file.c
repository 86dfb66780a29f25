#include "analysis/devices/derived_file.h"

#include <stdlib.h>
#include <sys/param.h>

enum { LONGEST_CHUNK_ROWS = 1 << 16, SHORTEST_CHUNK_ROWS = 1 << 8 };

/* Most of a derived trace is its timeline, where these columns need no more than 32 bits. */
static bool is_narrow(enum table_id table, int column)
{
    return table == TABLE_TIMELINE &&
           (column == TIMELINE_node || column == TIMELINE_calls || column == TIMELINE_operations);
}

static hid_t create_column(hid_t group, const char *name, hid_t type, int64_t expected_rows)
{
    hsize_t chunk_rows = (hsize_t)MIN(MAX(expected_rows, SHORTEST_CHUNK_ROWS), LONGEST_CHUNK_ROWS);
    hid_t space = H5Screate_simple(1, &(hsize_t){0}, &(hsize_t){H5S_UNLIMITED});
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 1, &chunk_rows);
    hid_t dataset = H5Dcreate2(group, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Pclose(creation);
    H5Sclose(space);
    return dataset;
}

static bool copy_object(const struct derived_file *file, const char *name)
{
    return H5Ocopy(trace_hdf5_file(file->measured), name, file->file, name, H5P_DEFAULT,
                   H5P_DEFAULT) >= 0;
}

static bool create_table(struct derived_file *file, enum table_id id)
{
    const struct table_schema *schema = &trace_schema[id];
    struct derived_table *table = &file->tables[id];
    hid_t group = H5Gcreate2(file->file, schema->name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool well = group >= 0;
    for (int i = 0; i < schema->column_count && well; i++) {
        const struct column_schema *column = &schema->columns[i];
        if (column->type == COLUMN_TEXT) {
            char name[64];
            TEXT_SET(name, "%s/%s", schema->name, column->name);
            well = copy_object(file, name);
            continue;
        }
        hid_t type = H5T_NATIVE_INT64;
        if (is_narrow(id, i))
            type = H5T_NATIVE_INT32;
        table->datasets[i] = create_column(group, column->name, type, file->measured->rows[id]);
        table->buffers[i] = malloc(LONGEST_CHUNK_ROWS * sizeof(int64_t));
        well = table->datasets[i] >= 0 && table->buffers[i];
    }
    H5Gclose(group);
    return well;
}

bool derived_file_open(struct derived_file *file, struct trace *measured, hid_t hdf5_file,
                       const enum table_id *rewritten, size_t count)
{
    *file = (struct derived_file){.measured = measured, .file = hdf5_file};
    bool is_rewritten[TABLE_COUNT] = {false};
    for (size_t i = 0; i < count; i++)
        is_rewritten[rewritten[i]] = true;
    bool well = true;
    for (int id = 0; id < TABLE_COUNT && well; id++) {
        if (is_rewritten[id])
            well = create_table(file, id);
        else if (H5Lexists(trace_hdf5_file(measured), trace_schema[id].name, H5P_DEFAULT) > 0)
            well = copy_object(file, trace_schema[id].name);
    }
    file->has_failed = !well;
    return well;
}

static void flush(struct derived_file *file, enum table_id id)
{
    struct derived_table *table = &file->tables[id];
    hsize_t rows = (hsize_t)table->rows;
    hsize_t count = table->buffered;
    hsize_t first = rows - count;
    table->buffered = 0;
    if (!count)
        return;
    hid_t memory = H5Screate_simple(1, &count, NULL);
    for (int i = 0; i < trace_schema[id].column_count && !file->has_failed; i++) {
        if (!table->buffers[i])
            continue;
        H5Dset_extent(table->datasets[i], &rows);
        hid_t space = H5Dget_space(table->datasets[i]);
        file->has_failed =
            H5Sselect_hyperslab(space, H5S_SELECT_SET, &first, NULL, &count, NULL) < 0 ||
            H5Dwrite(table->datasets[i], H5T_NATIVE_INT64, memory, space, H5P_DEFAULT,
                     table->buffers[i]) < 0;
        H5Sclose(space);
    }
    H5Sclose(memory);
}

void derived_file_add(struct derived_file *file, enum table_id id, const int64_t *cells)
{
    struct derived_table *table = &file->tables[id];
    for (int i = 0; i < trace_schema[id].column_count; i++)
        if (table->buffers[i])
            table->buffers[i][table->buffered] = cells[i];
    table->rows++;
    table->buffered++;
    if (table->buffered == LONGEST_CHUNK_ROWS)
        flush(file, id);
}

void derived_file_add_rows(struct derived_file *file, enum table_id id, const struct rows *rows)
{
    for (size_t row = 0; row < rows->count; row++) {
        int64_t cells[TRACE_MAX_COLUMNS] = {0};
        for (int i = 0; i < trace_schema[id].column_count; i++)
            if (rows->numbers[i])
                cells[i] = rows->numbers[i][row];
        derived_file_add(file, id, cells);
    }
}

void derived_file_copy_rank(struct derived_file *file, enum table_id id, int64_t rank)
{
    struct trace *trace = file->measured;
    int64_t end = trace->index[id][rank + 1];
    struct rows rows = {0};
    for (int64_t first = trace->index[id][rank];
         first < end && trace_read(trace, id, first, MIN(end - first, LONGEST_CHUNK_ROWS), &rows);
         first += LONGEST_CHUNK_ROWS)
        derived_file_add_rows(file, id, &rows);
    rows_free(&rows);
}

bool derived_file_close(struct derived_file *file)
{
    for (int id = 0; id < TABLE_COUNT; id++) {
        struct derived_table *table = &file->tables[id];
        flush(file, id);
        for (int i = 0; i < TRACE_MAX_COLUMNS; i++) {
            if (table->datasets[i] > 0)
                file->has_failed |= H5Dclose(table->datasets[i]) < 0;
            free(table->buffers[i]);
        }
    }
    return !file->has_failed && H5Fflush(file->file, H5F_SCOPE_LOCAL) >= 0;
}
