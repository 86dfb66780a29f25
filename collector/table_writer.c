#include "collector/table_writer.h"

#include "collector/deflate.h"

#include <sys/param.h>

enum {
    /*
     * A compressed parallel write takes several collective steps, which are too many for a small
     * table.
     */
    SMALLEST_COMPRESSED_BYTES = 256 << 10,
    FEWEST_CONSTANT_ROWS = 1 << 16,
};

static size_t width_of(const struct table_plan *plan, const struct table_schema *schema, int column)
{
    int64_t greatest = plan->extents[column].greatest;
    int64_t not_least = plan->extents[column].not_least;
    int64_t extent = MAX(not_least, greatest);
    if (schema->columns[column].type == COLUMN_TEXT)
        return (size_t)MAX(greatest, 1);
    if (schema->columns[column].type == COLUMN_TIME || extent > INT32_MAX)
        return 8;
    if (extent > INT16_MAX)
        return 4;
    if (extent > INT8_MAX)
        return 2;
    return 1;
}

/* The first column is always stored, so that the file's size bounds its rows. */
static bool is_constant(const struct table_plan *plan, const struct table_schema *schema,
                        int column)
{
    return column && plan->rows >= FEWEST_CONSTANT_ROWS &&
           schema->columns[column].type != COLUMN_TEXT &&
           ~plan->extents[column].not_least == plan->extents[column].greatest;
}

static size_t row_bytes(const struct table_plan *plan, const struct table_schema *schema)
{
    size_t bytes = 0;
    for (int i = 0; i < schema->column_count; i++)
        bytes += width_of(plan, schema, i);
    return MAX(bytes, 1);
}

int64_t table_plan_bytes(const struct table_plan *plan, const struct table_schema *schema)
{
    return plan->rows * (int64_t)row_bytes(plan, schema);
}

static bool is_compressed(const struct table_plan *plan, const struct table_schema *schema,
                          const struct trace_output *output)
{
    return output->compress && table_plan_bytes(plan, schema) >= SMALLEST_COMPRESSED_BYTES;
}

bool table_is_collective(const struct table_plan *plan, const struct table_schema *schema,
                         const struct trace_output *output)
{
    return is_compressed(plan, schema, output) && output->collective != H5P_DEFAULT;
}

static void write_slab(struct table *table)
{
    struct table_writer *writer = table->writer;
    hsize_t first = (hsize_t)writer->next_row;
    hsize_t count = table->slab_rows;
    table->slab_rows = 0;
    table->slab_limit = writer->slab_capacity;
    if (writer->next_row + (int64_t)count > writer->plan.first_row + writer->plan.own_rows) {
        table->failed = true;
        return;
    }
    writer->next_row += (int64_t)count;
    writer->rounds_left--;
    if (!count && writer->transfer == H5P_DEFAULT)
        return;
    hid_t memory = H5Screate_simple(1, &(hsize_t){MAX(count, 1)}, NULL);
    hid_t place = H5Screate_simple(1, &(hsize_t){(hsize_t)writer->plan.rows}, NULL);
    if (count) {
        H5Sselect_hyperslab(place, H5S_SELECT_SET, &first, NULL, &count, NULL);
    } else {
        H5Sselect_none(memory);
        H5Sselect_none(place);
    }
    for (int i = 0; i < table->schema->column_count; i++)
        table->failed |=
            writer->datasets[i] && H5Dwrite(writer->datasets[i], writer->types[i], memory, place,
                                            writer->transfer, table->slab[i]) < 0;
    H5Sclose(place);
    H5Sclose(memory);
}

static hid_t create_dataset(const struct table_writer *writer, int column, hsize_t chunk_rows)
{
    const struct column_schema *schema = &writer->table->schema->columns[column];
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(creation, false);
    if (chunk_rows) {
        H5Pset_chunk(creation, 1, &chunk_rows);
        if (schema->type != COLUMN_TEXT && writer->table->widths[column] > 1)
            H5Pset_shuffle(creation);
        deflate_add_filter(creation);
    } else {
        H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    }
    hid_t space = H5Screate_simple(1, &(hsize_t){(hsize_t)writer->plan.rows}, NULL);
    hid_t dataset = H5Dcreate2(writer->group, schema->name, writer->types[column], space,
                               H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Sclose(space);
    H5Pclose(creation);
    return dataset;
}

void table_writer_open(struct table_writer *writer, struct table *table,
                       const struct table_plan *plan, const struct trace_output *output)
{
    const struct table_schema *schema = table->schema;
    size_t bytes = row_bytes(plan, schema);
    /* Multiples of 8 rows keep every column of the slab aligned. */
    size_t chunk_rows = TABLE_WRITER_CHUNK_BYTES / bytes / 8 * 8;
    bool compress = is_compressed(plan, schema, output);
    *writer = (struct table_writer){
        .table = table,
        .plan = *plan,
        .next_row = plan->first_row,
        .slab_capacity = chunk_rows * (output->slab_bytes / TABLE_WRITER_CHUNK_BYTES),
        .transfer = compress ? output->collective : H5P_DEFAULT};
    /* Slabs end where chunks do, so that only a rank's first and last chunk are shared. */
    table->slab_limit = writer->slab_capacity - (size_t)plan->first_row % chunk_rows;
    if (plan->rows)
        writer->rounds_left =
            (plan->most_rows + (int64_t)chunk_rows) / (int64_t)writer->slab_capacity + 1;
    table->phase = TABLE_WRITING;
    table->rows = 0;
    table->slab_rows = 0;
    table->flush = write_slab;
    table->writer = writer;

    writer->group = H5Gcreate2(output->file, schema->name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    char *slab = output->slab;
    for (int i = 0; i < schema->column_count; i++) {
        size_t width = width_of(plan, schema, i);
        table->widths[i] = width;
        table->slab[i] = slab;
        slab += width * writer->slab_capacity;
        if (schema->columns[i].type == COLUMN_TEXT)
            writer->types[i] = trace_file_text_type(width);
        else
            writer->types[i] = trace_file_integer_type(width);
        if (is_constant(plan, schema, i))
            continue;
        hsize_t rows_in_chunk = 0;
        if (compress)
            rows_in_chunk = (hsize_t)MIN((int64_t)chunk_rows, plan->rows);
        writer->datasets[i] = create_dataset(writer, i, rows_in_chunk);
        table->failed |= writer->datasets[i] < 0;
    }
}

void table_writer_close(struct table_writer *writer)
{
    struct table *table = writer->table;
    while (writer->rounds_left > 0)
        write_slab(table);
    table->failed |= table->rows != writer->plan.own_rows;
    for (int i = 0; i < table->schema->column_count; i++) {
        table->failed |= writer->datasets[i] && H5Dclose(writer->datasets[i]) < 0;
        H5Tclose(writer->types[i]);
    }
    table->failed |= H5Gclose(writer->group) < 0;
    table->phase = TABLE_IDLE;
}

bool table_has_constants(const struct table_plan *plan, const struct table_schema *schema)
{
    for (int i = 0; i < schema->column_count; i++)
        if (is_constant(plan, schema, i))
            return true;
    return false;
}

bool table_add_constants(hid_t file, const struct table_plan *plan,
                         const struct table_schema *schema)
{
    bool well = true;
    for (int i = 0; i < schema->column_count; i++) {
        if (!is_constant(plan, schema, i))
            continue;
        char name[64];
        TEXT_SET(name, "%s/%s", schema->name, schema->columns[i].name);
        hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
        hid_t type = trace_file_integer_type(width_of(plan, schema, i));
        hid_t space = H5Screate_simple(1, &(hsize_t){(hsize_t)plan->rows}, NULL);
        H5Pset_obj_track_times(creation, false);
        well &=
            H5Pset_fill_value(creation, H5T_NATIVE_INT64, &plan->extents[i].greatest) >= 0 &&
            H5Dclose(H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT)) >= 0;
        H5Sclose(space);
        H5Tclose(type);
        H5Pclose(creation);
    }
    return well;
}
