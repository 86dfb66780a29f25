#include "tools/merge/functions.h"

#include "analysis/lines/own_code.h"
#include "collector/shipped_code.h"
#include "common/hash.h"

static bool is_text(int column)
{
    return trace_schema[TABLE_FUNCTIONS].columns[column].type == COLUMN_TEXT;
}

/* A Python file may be imported under several names, so its functions' modules do not count. */
static uint64_t identity_of(const union cell *cells)
{
    uint64_t hash = 0;
    for (int column = 0; column < FUNCTIONS_COLUMN_COUNT; column++) {
        if (column == FUNCTIONS_module && cells[FUNCTIONS_kind].number == FUNCTION_PYTHON)
            continue;
        if (is_text(column))
            hash = hash_text(hash_add(hash, (uint64_t)column), cells[column].text);
        else
            hash = hash_add(hash, (uint64_t)cells[column].number);
    }
    return hash;
}

/* Returns the function's id, or -1 when out of memory. */
static int32_t intern(struct merged_functions *functions, const union cell *cells)
{
    uint64_t identity = identity_of(cells);
    uint64_t place = map_get(&functions->by_identity, identity);
    if (place)
        return (int32_t)(place - 1);
    if (!ARRAY_PUSH(functions->list, (struct merged_function){0}))
        return -1;
    union cell *copy = functions->list.items[functions->list.count - 1].cells;
    for (int column = 0; column < FUNCTIONS_COLUMN_COUNT; column++) {
        copy[column] = cells[column];
        if (!is_text(column))
            continue;
        copy[column].text = strdup(cells[column].text);
        if (!copy[column].text)
            return -1;
    }
    if (!map_put(&functions->by_identity, identity, functions->list.count))
        return -1;
    return (int32_t)(functions->list.count - 1);
}

static struct shipped_row shipped_row_of(const union cell *cells)
{
    return (struct shipped_row){.kind = (enum function_kind)cells[FUNCTIONS_kind].number,
                                .name = cells[FUNCTIONS_name].text,
                                .file = cells[FUNCTIONS_file].text,
                                .module = cells[FUNCTIONS_module].text,
                                .line = cells[FUNCTIONS_line].number};
}

static bool add_rows(struct merged_functions *functions, struct shipped_code *shipped,
                     struct input *input, const struct rows *rows, const char *own_packages)
{
    for (size_t row = 0; row < rows->count; row++) {
        union cell cells[FUNCTIONS_COLUMN_COUNT];
        for (int column = 0; column < FUNCTIONS_COLUMN_COUNT; column++) {
            if (is_text(column))
                cells[column].text = rows_text(rows, column, row);
            else
                cells[column].number = rows->numbers[column][row];
        }
        struct shipped_row sender = shipped_row_of(cells);
        shipped_code_add_sender(shipped, &sender, own_packages, input->facts.start_unix_ns);
        int32_t id = intern(functions, cells);
        if (id < 0 || !ARRAY_PUSH(input->function_ids, id))
            return false;
    }
    return true;
}

static bool add_input(struct merged_functions *functions, struct shipped_code *shipped,
                      struct input *input, struct failure *failure)
{
    struct trace trace;
    struct rows ranks = {0};
    struct rows rows = {0};
    if (trace_open(&trace, input->path) &&
        trace_read(&trace, TABLE_RANKS, 0, trace.facts.ranks, &ranks) &&
        trace_read(&trace, TABLE_FUNCTIONS, 0, trace.rows[TABLE_FUNCTIONS], &rows)) {
        char own_packages[TRACE_MAX_TEXT_BYTES];
        own_code_list_packages(&ranks, own_packages, sizeof own_packages);
        if (!add_rows(functions, shipped, input, &rows, own_packages))
            trace_out_of_memory(&trace);
    }
    rows_free(&ranks);
    rows_free(&rows);
    return inputs_close(&trace, failure);
}

/* Interns the rows of `found` again, each with its file if it was shipped, and notes the new ids.
 */
static bool place_shipped(struct merged_functions *placed, const struct merged_functions *found,
                          struct shipped_code *shipped, int32_t *ids)
{
    for (size_t i = 0; i < found->list.count; i++)
        ids[i] = -1;
    for (int pass = 0; pass < SHIPPED_CODE_PASSES; pass++) {
        for (size_t i = 0; i < found->list.count; i++) {
            struct merged_function function = found->list.items[i];
            struct shipped_row row = shipped_row_of(function.cells);
            bool is_last_pass = pass == SHIPPED_CODE_PASSES - 1;
            if (ids[i] >= 0 || (!shipped_code_place(shipped, &row, pass) && !is_last_pass))
                continue;
            function.cells[FUNCTIONS_name].text = row.name;
            function.cells[FUNCTIONS_file].text = row.file;
            function.cells[FUNCTIONS_module].text = row.module;
            ids[i] = intern(placed, function.cells);
            if (ids[i] < 0)
                return false;
        }
    }
    return true;
}

static bool is_taken(const struct input *input)
{
    for (int64_t rank = 0; rank < input->facts.ranks; rank++)
        if (input->merged_ranks[rank] >= 0)
            return true;
    return false;
}

bool merged_functions_unify(struct merged_functions *functions, merge_inputs *inputs,
                            struct failure *failure)
{
    struct merged_functions found = {0};
    struct shipped_code shipped = {0};
    bool well = true;
    FOR_EACH (input, *inputs)
        well = well && (!is_taken(input) || add_input(&found, &shipped, input, failure));
    int32_t *ids = malloc((found.list.count + 1) * sizeof *ids);
    if (well && !(ids && place_shipped(functions, &found, &shipped, ids)))
        well = failure_set(failure, "out of memory");
    FOR_EACH (input, *inputs)
        for (size_t i = 0; i < input->function_ids.count && well && ids; i++)
            input->function_ids.items[i] = ids[input->function_ids.items[i]];
    free(ids);
    shipped_code_free(&shipped);
    merged_functions_free(&found);
    return well;
}

void merged_functions_free(struct merged_functions *functions)
{
    FOR_EACH (function, functions->list)
        for (int column = 0; column < FUNCTIONS_COLUMN_COUNT; column++)
            if (is_text(column))
                free((char *)function->cells[column].text);
    free(functions->list.items);
    map_free(&functions->by_identity);
}
