#include "collector/trace_update.h"

#include "collector/table_writer.h"
#include "collector/trace_name.h"
#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_COPIED_BYTES = 1 << 30 };

static void add_rows(struct table *table, enum table_id id, const struct trace_names *names)
{
    for (size_t i = 0; id == TABLE_FUNCTIONS && i < names->functions.count; i++) {
        const struct function_row *row = &names->functions.items[i];
        TABLE_ADD(table, FUNCTIONS, [FUNCTIONS_kind] = {row->kind},
                  [FUNCTIONS_name] = {.text = row->name}, [FUNCTIONS_file] = {.text = row->file},
                  [FUNCTIONS_line] = {row->line}, [FUNCTIONS_module] = {.text = row->module},
                  [FUNCTIONS_library] = {row->library}, [FUNCTIONS_address] = {row->address});
    }
    for (size_t i = 0; id == TABLE_INLINES && i < names->inlines.count; i++)
        TABLE_ADD(table, INLINES, [INLINES_address] = {names->inlines.items[i].address},
                  [INLINES_function] = {names->inlines.items[i].function});
}

static bool write_table(const struct trace_output *output, enum table_id id,
                        const struct trace_names *names)
{
    struct table table;
    table_begin_sizing(&table, id);
    add_rows(&table, id, names);
    struct table_plan plan = {
        .rows = table.rows, .most_rows = table.rows, .first_row = 0, .own_rows = table.rows};
    memcpy(plan.extents, table.extents, sizeof plan.extents);
    struct table_writer writer;
    table_writer_open(&writer, &table, &plan, output);
    add_rows(&table, id, names);
    table_writer_close(&writer);
    return !table.failed && table_add_constants(output->file, &plan, table.schema);
}

/* The new tables are on the disk before the old ones are let go. */
static bool replace_tables(const char *path, const struct trace_names *names)
{
    static const enum table_id ids[] = {TABLE_FUNCTIONS, TABLE_INLINES};
    static _Alignas(8) char slab[TABLE_WRITER_CHUNK_BYTES];
    hid_t access = trace_file_access();
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, access);
    hid_t fresh = H5Gcreate_anon(file, H5P_DEFAULT, H5P_DEFAULT);
    struct trace_output output = {.file = fresh,
                                  .collective = H5P_DEFAULT,
                                  .compress = H5Zfilter_avail(H5Z_FILTER_DEFLATE) > 0,
                                  .slab = slab,
                                  .slab_bytes = sizeof slab};
    bool well = fresh >= 0;
    for (size_t i = 0; i < COUNT_OF(ids) && well; i++)
        well = write_table(&output, ids[i], names) && H5Fflush(file, H5F_SCOPE_LOCAL) >= 0;
    for (size_t i = 0; i < COUNT_OF(ids) && well; i++) {
        const char *name = trace_schema[ids[i]].name;
        well = H5Ldelete(file, name, H5P_DEFAULT) >= 0 &&
               H5Lmove(fresh, name, file, name, H5P_DEFAULT, H5P_DEFAULT) >= 0;
    }
    H5Gclose(fresh);
    H5Pclose(access);
    return H5Fclose(file) >= 0 && well;
}

static bool copy_file(int source, const char *to, const struct stat *status)
{
    int target = open(to, O_WRONLY | O_CLOEXEC);
    off_t done = 0;
    while (target >= 0 && done < status->st_size &&
           sendfile(target, source, &done, (size_t)(status->st_size - done)) > 0)
        continue;
    return target >= 0 && close(target) == 0 && done == status->st_size;
}

bool trace_update_names(const char *path, int file, const struct trace_names *names,
                        struct failure *failure)
{
    /*
     * HDF5 opens files by name. This name leads to the file, whatever becomes of its other names.
     */
    char pinned[32];
    TEXT_SET(pinned, "/proc/self/fd/%d", file);
    char real[PATH_MAX];
    char partial[PATH_MAX] = "";
    struct stat status;
    bool well = (realpath(path, real) || path_absolute(real, sizeof real, path)) &&
                fstat(file, &status) == 0 && access(pinned, W_OK) == 0;
    if (well && status.st_size > LARGEST_COPIED_BYTES)
        well = replace_tables(pinned, names);
    else if (well)
        well = trace_name_make_partial(partial, real, failure) &&
               copy_file(file, partial, &status) && replace_tables(partial, names) &&
               chmod(partial, status.st_mode & 0777) == 0 &&
               trace_name_replace(file, real, partial, failure);
    if (!well)
        failure_set(failure, "cannot add symbols to %s: %s", path,
                    errno ? strerror(errno) : "HDF5 failed");
    if (!well && partial[0])
        unlink(partial);
    return well;
}
