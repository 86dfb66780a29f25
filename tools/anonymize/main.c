/* mpyprof-anonymize writes a new trace with the same numbers, and with texts that may be shared. */
#include "collector/table_writer.h"
#include "common/special_file.h"
#include "tools/anonymize/texts.h"
#include "tools/input.h"
#include "tools/output.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

enum { ROWS_AT_ONCE = 16384 };

static const struct cli_option options[] = {
    {'o', "output", "COPY", "the trace to write"},
    {'f', "force", NULL, "replace a file that this command did not write"},
};
static const struct cli cli = {
    "mpyprof-anonymize", "o:f", options, COUNT_OF(options),
    "Usage: mpyprof-anonymize [OPTION]... TRACE -o COPY\n"
    "Copy a trace without its arguments, paths, host names and source text.\n"};

static void add_row(struct table *table, enum table_id id, struct texts *texts,
                    const struct rows *rows, size_t row)
{
    static struct cell_text rewritten[TRACE_MAX_COLUMNS];
    union cell cells[TRACE_MAX_COLUMNS];
    uint64_t text_columns = 0;
    int count = table->schema->column_count;
    for (int column = 0; column < count; column++) {
        if (table->schema->columns[column].type == COLUMN_TEXT) {
            texts_rewrite(texts, id, column, rows, row, &rewritten[column]);
            cells[column].text = rewritten[column].text;
            text_columns |= UINT64_C(1) << column;
        } else {
            cells[column].number = rows->numbers[column][row];
        }
    }
    table_add(table, cells, count, text_columns);
}

static bool add_rows(struct table *table, enum table_id id, struct texts *texts,
                     struct trace *trace)
{
    struct rows rows = {0};
    bool well = true;
    for (int64_t first = 0; first < trace->rows[id] && well; first += ROWS_AT_ONCE) {
        int64_t left = trace->rows[id] - first;
        well = trace_read(trace, id, first, MIN(left, ROWS_AT_ONCE), &rows);
        for (size_t row = 0; row < rows.count; row++)
            add_row(table, id, texts, &rows, row);
    }
    rows_free(&rows);
    return well;
}

static bool copy_table(const struct trace_output *copy, enum table_id id, struct texts *texts,
                       struct trace *trace)
{
    struct table table;
    table_begin_sizing(&table, id);
    if (!add_rows(&table, id, texts, trace))
        return false;
    struct table_plan plan = {.rows = table.rows, .most_rows = table.rows, .own_rows = table.rows};
    memcpy(plan.extents, table.extents, sizeof plan.extents);
    struct table_writer writer;
    table_writer_open(&writer, &table, &plan, copy);
    bool well = add_rows(&table, id, texts, trace);
    table_writer_close(&writer);
    return well && !table.failed && table_add_constants(copy->file, &plan, table.schema);
}

/* Only what the schema lists is copied, so a later release's tables and attributes are left out. */
static bool write_copy(const char *path, struct texts *texts, struct trace *trace)
{
    static _Alignas(8) char slab[TABLE_WRITER_CHUNK_BYTES];
    hid_t access = trace_file_access();
    struct trace_output copy = {.file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access),
                                .collective = H5P_DEFAULT,
                                .compress = H5Zfilter_avail(H5Z_FILTER_DEFLATE) > 0,
                                .slab = slab,
                                .slab_bytes = sizeof slab};
    H5Pclose(access);
    struct trace_facts facts = trace->facts;
    texts_rewrite_facts(&facts);
    bool well = copy.file >= 0 && trace_file_write_facts(copy.file, &facts);
    for (int id = 0; id < TABLE_COUNT && well; id++)
        well = copy_table(&copy, id, texts, trace);
    return H5Fclose(copy.file) >= 0 && well;
}

static void write_output(struct output *output, struct texts *texts)
{
    errno = 0;
    if (!write_copy(output->partial, texts, output->trace)) {
        if (!errno)
            errno = EIO;
        output_failed(output, output->path);
    }
    /* HDF5 ignores what follows its data. */
    fseek(stdout, 0, SEEK_END);
    fputs(output->signature.text, stdout);
    output_close(output);
}

int main(int argc, char **argv)
{
    static struct trace trace;
    static struct texts texts;
    static struct output output = {.trace = &trace, .signature = {"mpyprof-anonymize", true}};
    const char *path = NULL;
    for (int option; (option = cli_next_option(&cli, argc, argv)) != -1;) {
        if (option == 'o')
            path = optarg;
        else if (option == 'f')
            output.force = true;
    }
    const char *trace_path = cli_only_operand(&cli, argc, argv, "trace");
    if (!path || !path[0] || strcmp(path, "-") == 0)
        cli_usage_error(&cli, "name the copy's file with -o");
    /* After a failed write, HDF5's own clean-up at exit can crash. */
    H5dont_atexit();
    if (input_open_as_measured(&trace, trace_path) && special_file_check(path, &trace.failure) &&
        texts_prepare(&texts, &trace) && output_open(&output, path))
        write_output(&output, &texts);
    texts_free(&texts);
    trace_close(&trace);
    return cli_finish(&trace.failure);
}
