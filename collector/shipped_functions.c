#include "collector/shipped_functions.h"

#include "collector/shipped_code.h"
#include "common/python_paths.h"

#include <string.h>

static struct shipped_row row_of(const struct spool_function *record)
{
    const char *file = record->text + strlen(record->text) + 1;
    return (struct shipped_row){.kind = record->kind,
                                .name = record->text,
                                .file = file,
                                .module = file + strlen(file) + 1,
                                .line = record->line};
}

static bool is_shipped(const struct process_function *function)
{
    return function->used && python_path_is_shipped(row_of(function->record).file);
}

static bool has_shipped_code(const struct process *processes, size_t count)
{
    for (const struct process *process = processes; process < processes + count; process++)
        FOR_EACH (function, process->functions)
            if (is_shipped(function))
                return true;
    return false;
}

static uint64_t place_of(const struct shipped_row *row)
{
    return hash_text(hash_text((uint64_t)row->line, row->name), row->file);
}

/*
 * This also notes each function's fingerprint, so that a shipped copy can become the same function.
 */
static void add_senders(struct shipped_code *code, struct map *fingerprints,
                        const struct process *process)
{
    FOR_EACH (function, process->functions) {
        if (!function->used)
            continue;
        struct shipped_row row = row_of(function->record);
        shipped_code_add_sender(code, &row, process->header->own_packages,
                                process->header->first_unix_ns);
        if (row.kind == FUNCTION_PYTHON && function->record->address)
            map_put(fingerprints, place_of(&row), (uint64_t)function->record->address);
    }
}

static void replace(struct process_function *function, const struct shipped_row *row,
                    const struct map *fingerprints, placed_functions *placed)
{
    size_t size_bytes =
        sizeof *function->record + strlen(row->name) + strlen(row->file) + strlen(row->module) + 3;
    struct spool_function *record = malloc(size_bytes);
    if (!record || !ARRAY_PUSH(*placed, record)) {
        free(record);
        return;
    }
    *record = *function->record;
    record->line = (int32_t)row->line;
    uint64_t fingerprint = 0;
    if (row->kind == FUNCTION_PYTHON)
        fingerprint = map_get(fingerprints, place_of(row));
    if (fingerprint)
        record->address = (int64_t)fingerprint;
    char *file = stpcpy(record->text, row->name) + 1;
    char *module = stpcpy(file, row->file) + 1;
    stpcpy(module, row->module);
    function->record = record;
    function->size_bytes = (uint32_t)size_bytes;
}

void shipped_functions_place(struct process *processes, size_t count, placed_functions *placed)
{
    if (!has_shipped_code(processes, count))
        return;
    struct shipped_code code = {0};
    struct map fingerprints = {0};
    for (const struct process *process = processes; process < processes + count; process++)
        add_senders(&code, &fingerprints, process);
    shipped_code_add_cells(&code);
    for (int pass = 0; pass < SHIPPED_CODE_PASSES; pass++) {
        for (struct process *process = processes; process < processes + count; process++) {
            FOR_EACH (function, process->functions) {
                if (!is_shipped(function))
                    continue;
                struct shipped_row row = row_of(function->record);
                if (shipped_code_place(&code, &row, pass))
                    replace(function, &row, &fingerprints, placed);
            }
        }
    }
    map_free(&fingerprints);
    shipped_code_free(&code);
}
