#include "tools/merge/inputs.h"

#include "collector/spool_inputs.h"
#include "format/checkpoint_format.h"
#include "format/trace_file.h"
#include "tools/snapshot.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

bool inputs_close(struct trace *trace, struct failure *failure)
{
    trace_close(trace);
    return !trace->failure.text[0] || failure_set(failure, "%s", trace->failure.text);
}

static bool add_trace(merge_inputs *inputs, const char *name, const char *path,
                      struct failure *failure)
{
    struct trace trace;
    trace_open(&trace, path);
    if (!inputs_close(&trace, failure))
        return false;
    struct input input = {.name = strdup(name), .path = strdup(path), .facts = trace.facts};
    if (input.name && input.path && ARRAY_PUSH(*inputs, input))
        return true;
    free(input.name);
    free(input.path);
    return failure_set(failure, "out of memory");
}

/* Adds a spool or a checkpoint. */
static bool add_unfinished(merge_inputs *inputs, const char *name, struct failure *failure)
{
    char path[PATH_MAX];
    return snapshot_write(path, name, SNAPSHOT_WHOLE, failure) &&
           add_trace(inputs, name, path, failure);
}

/* A folder may also hold the program's own HDF5 files, and the result of an earlier merge. */
static bool is_trace_of_program(const char *path)
{
    hid_t access = trace_file_access();
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, access);
    H5Pclose(access);
    if (file < 0) {
        text_say("%s is left out: HDF5 cannot open it", path);
        return false;
    }
    struct trace_facts facts;
    bool is_trace = trace_file_read_facts(file, &facts);
    H5Fclose(file);
    return is_trace && !trace_facts_are_merged(&facts);
}

static bool add_folder(merge_inputs *inputs, const char *folder, struct failure *failure);

static bool add_entry(merge_inputs *inputs, const char *folder, const char *name,
                      struct failure *failure)
{
    char path[PATH_MAX];
    struct stat status;
    if (!TEXT_SET(path, "%s/%s", folder, name) || stat(path, &status) != 0)
        return true;
    bool is_ours = text_starts_with(name, SPOOL_FOLDER_PREFIX);
    if (S_ISDIR(status.st_mode))
        return !is_ours || spool_inputs_are_launchers(path) || add_folder(inputs, path, failure);
    if (!S_ISREG(status.st_mode))
        return true;
    if (is_ours && text_ends_with(name, CHECKPOINT_SUFFIX))
        return add_unfinished(inputs, path, failure);
    return !text_ends_with(name, ".h5") || !is_trace_of_program(path) ||
           add_trace(inputs, path, path, failure);
}

static bool add_folder(merge_inputs *inputs, const char *folder, struct failure *failure)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return failure_set(failure, "cannot read %s: %s", folder, strerror(errno));
    bool is_spool = false;
    for (int i = 0; i < count; i++)
        is_spool |= text_ends_with(entries[i]->d_name, SPOOL_STATE_SUFFIX) &&
                    strspn(entries[i]->d_name, "0123456789.") + strlen("state") ==
                        strlen(entries[i]->d_name);
    bool well = !is_spool || add_unfinished(inputs, folder, failure);
    for (int i = 0; i < count; i++) {
        well = well && (is_spool || add_entry(inputs, folder, entries[i]->d_name, failure));
        free(entries[i]);
    }
    free(entries);
    return well;
}

bool inputs_add(merge_inputs *inputs, const char *path, struct failure *failure)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return failure_set(failure, "cannot open %s: %s", path, strerror(errno));
    if (!S_ISDIR(status.st_mode) && text_ends_with(path, CHECKPOINT_SUFFIX))
        return add_unfinished(inputs, path, failure);
    if (!S_ISDIR(status.st_mode))
        return add_trace(inputs, path, path, failure);
    size_t before = inputs->count;
    if (!add_folder(inputs, path, failure))
        return false;
    if (inputs->count == before)
        text_say("%s holds no trace, spool or checkpoint", path);
    return true;
}

void inputs_free(merge_inputs *inputs)
{
    FOR_EACH (input, *inputs) {
        free(input->name);
        free(input->path);
        free(input->function_ids.items);
        free(input->merged_ranks);
    }
    free(inputs->items);
}
