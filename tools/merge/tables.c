#include "tools/merge/tables.h"

#include "collector/table_writer.h"
#include "common/hash.h"

#include <sys/param.h>

enum { ROWS_AT_ONCE = 16384 };

struct merging {
    const merge_members *members;
    const struct merged_functions *functions;
    struct table tables[TABLE_COUNT];
    struct map inlined_by; /* by an address's id: the member whose rows about it are taken */
    /* The rest describes the member that is being added. */
    const struct member *member;
    struct trace trace;
    int64_t shift_ns;
};

enum meaning {
    MEANS_NUMBER,
    MEANS_TEXT,
    MEANS_MOMENT,
    MEANS_FUNCTION,
    MEANS_RANK,
    MEANS_COMMUNICATOR
};

static bool is_named(const char *name, const char *last_word)
{
    const char *joint = strrchr(name, '_');
    return strcmp(joint ? joint + 1 : name, last_word) == 0;
}

static enum meaning meaning_of(enum table_id table, int column)
{
#define IS_LISTED(T, name) || (table == TABLE_##T && column == T##_##name) /* NOLINT */
    const struct column_schema *schema = &trace_schema[table].columns[column];
    if (schema->type == COLUMN_TEXT)
        return MEANS_TEXT;
    if (schema->type == COLUMN_TIME && (table != TABLE_RANKS MOMENTS_OF_RANKS(IS_LISTED)))
        return MEANS_MOMENT;
    if (is_named(schema->name, "function") || is_named(schema->name, "site")
                                                  OTHER_FUNCTION_IDS(IS_LISTED))
        return MEANS_FUNCTION;
    if (false RANK_NUMBERS(IS_LISTED))
        return MEANS_RANK;
    if (table == TABLE_COMMUNICATORS && column == COMMUNICATORS_id)
        return MEANS_COMMUNICATOR;
    return MEANS_NUMBER;
#undef IS_LISTED
}

/*
 * A peer that the merged trace lacks is outside the job. The totals of messages cannot say so, and
 * name the member itself instead.
 */
static int64_t merged_rank(const struct merging *merging, enum table_id table, int64_t rank)
{
    const struct input *input = merging->member->input;
    if (rank < 0)
        return rank;
    if (rank < input->facts.ranks && input->merged_ranks[rank] >= 0)
        return input->merged_ranks[rank];
    if (table == TABLE_MESSAGES)
        return merging->member - merging->members->items;
    return PEER_OUTSIDE;
}

static bool translate(struct merging *merging, enum table_id table, int column, struct rows *rows)
{
    const struct input *input = merging->member->input;
    int64_t *numbers = rows->numbers[column];
    switch (meaning_of(table, column)) {
    case MEANS_MOMENT:
        for (size_t i = 0; i < rows->count; i++)
            if (numbers[i] != TRACE_UNKNOWN &&
                __builtin_add_overflow(numbers[i], merging->shift_ns, &numbers[i]))
                return trace_damaged(&merging->trace, table);
        return true;
    case MEANS_FUNCTION:
        if (!trace_check_range(&merging->trace, table, rows, column, -1,
                               (int64_t)input->function_ids.count))
            return false;
        for (size_t i = 0; i < rows->count; i++)
            if (numbers[i] >= 0)
                numbers[i] = input->function_ids.items[numbers[i]];
        return true;
    case MEANS_RANK:
        for (size_t i = 0; i < rows->count; i++)
            numbers[i] = merged_rank(merging, table, numbers[i]);
        return true;
    case MEANS_COMMUNICATOR:
        /* Each job has a world of its own. */
        for (size_t i = 0; i < rows->count; i++)
            numbers[i] =
                (int64_t)hash_add((uint64_t)numbers[i], (uint64_t)input->facts.start_unix_ns);
        return true;
    default:
        return true;
    }
}

static void add_cells(struct table *table, const union cell *cells)
{
    uint64_t text_columns = 0;
    for (int column = 0; column < table->schema->column_count; column++)
        text_columns |= (uint64_t)(table->schema->columns[column].type == COLUMN_TEXT) << column;
    table_add(table, cells, table->schema->column_count, text_columns);
}

/* Several inputs may know the functions that are inlined at one address. */
static bool is_first_to_inline(struct merging *merging, int64_t address)
{
    uint64_t own = (uintptr_t)merging->member;
    if (!map_get(&merging->inlined_by, (uint64_t)address) &&
        !map_put(&merging->inlined_by, (uint64_t)address, own))
        return trace_out_of_memory(&merging->trace);
    return map_get(&merging->inlined_by, (uint64_t)address) == own;
}

static void add_rows(struct merging *merging, enum table_id id, const struct rows *rows)
{
    for (size_t row = 0; row < rows->count; row++) {
        union cell cells[TRACE_MAX_COLUMNS] = {0};
        for (int column = 0; column < trace_schema[id].column_count; column++) {
            if (rows->texts[column])
                cells[column].text = rows_text(rows, column, row);
            else
                cells[column].number = rows->numbers[column][row];
        }
        /* Nothing has measured how well the calendar clocks agree. */
        if (id == TABLE_RANKS && merging->member != merging->members->items)
            cells[RANKS_clock_error_ns].number = TRACE_UNKNOWN;
        if (id != TABLE_INLINES || is_first_to_inline(merging, cells[INLINES_address].number))
            add_cells(&merging->tables[id], cells);
    }
}

static bool copy_rows(struct merging *merging, enum table_id id, int64_t first, int64_t end)
{
    struct rows rows = {0};
    bool well = true;
    for (; first < end && well; first += ROWS_AT_ONCE) {
        well = trace_read(&merging->trace, id, first, MIN(end - first, ROWS_AT_ONCE), &rows);
        for (int column = 0; column < trace_schema[id].column_count && well; column++)
            well = translate(merging, id, column, &rows);
        if (well)
            add_rows(merging, id, &rows);
    }
    rows_free(&rows);
    return well;
}

static void copy_member(struct merging *merging)
{
    struct trace *trace = &merging->trace;
    int64_t rank = merging->member->rank;
    bool well = copy_rows(merging, TABLE_RANKS, rank, rank + 1) &&
                copy_rows(merging, TABLE_INLINES, 0, trace->rows[TABLE_INLINES]);
    for (int id = 0; id < RANK_TABLE_COUNT && well; id++)
        well = copy_rows(merging, id, trace->index[id][rank], trace->index[id][rank + 1]);
    if (trace_rank_rows(trace, TABLE_PROGRAMS, rank))
        return;
    char command[TRACE_MAX_TEXT_BYTES];
    TEXT_SET(command, "%s", trace->facts.command);
    TABLE_ADD(&merging->tables[TABLE_PROGRAMS], PROGRAMS, [PROGRAMS_command] = {.text = command});
}

static void add_index_row(struct merging *merging)
{
    union cell cells[RANK_TABLE_COUNT];
    for (int id = 0; id < RANK_TABLE_COUNT; id++)
        cells[id].number = merging->tables[id].rows;
    table_add(&merging->tables[TABLE_INDEX], cells, RANK_TABLE_COUNT, 0);
}

/* A trace may be replaced between the passes, as when a program ends in the same folder. */
static bool open_member(struct merging *merging)
{
    const struct input *input = merging->member->input;
    struct trace *trace = &merging->trace;
    if (!trace_open(trace, input->path))
        return false;
    if (trace->facts.start_unix_ns == input->facts.start_unix_ns &&
        trace->facts.ranks == input->facts.ranks)
        return true;
    return failure_set(&trace->failure, "%s was replaced during the merge; try again", input->name);
}

static bool add_all(struct merging *merging, struct failure *failure)
{
    FOR_EACH (member, *merging->members) {
        merging->member = member;
        merging->shift_ns =
            member->input->facts.start_unix_ns - merging->members->items[0].start_unix_ns;
        add_index_row(merging);
        if (open_member(merging))
            copy_member(merging);
        if (!inputs_close(&merging->trace, failure))
            return false;
    }
    add_index_row(merging);
    FOR_EACH (function, merging->functions->list)
        add_cells(&merging->tables[TABLE_FUNCTIONS], function->cells);
    return true;
}

static bool write_tables(struct merging *merging, hid_t file, struct failure *failure)
{
    static _Alignas(8) char slabs[TABLE_COUNT][TABLE_WRITER_CHUNK_BYTES];
    static struct table_writer writers[TABLE_COUNT];
    static struct table_plan plans[TABLE_COUNT];
    for (int id = 0; id < TABLE_COUNT; id++) {
        struct table *table = &merging->tables[id];
        plans[id] = (struct table_plan){
            .rows = table->rows, .most_rows = table->rows, .own_rows = table->rows};
        memcpy(plans[id].extents, table->extents, sizeof table->extents);
        struct trace_output output = {.file = file,
                                      .collective = H5P_DEFAULT,
                                      .compress = H5Zfilter_avail(H5Z_FILTER_DEFLATE) > 0,
                                      .slab = slabs[id],
                                      .slab_bytes = sizeof slabs[id]};
        table_writer_open(&writers[id], table, &plans[id], &output);
    }
    bool well = add_all(merging, failure);
    for (int id = 0; id < TABLE_COUNT; id++) {
        table_writer_close(&writers[id]);
        well = well && !merging->tables[id].failed &&
               table_add_constants(file, &plans[id], &trace_schema[id]);
    }
    return well;
}

bool merged_tables_write(const char *path, const merge_members *members,
                         const struct merged_functions *functions, struct failure *failure)
{
    struct merging merging = {.members = members, .functions = functions};
    for (int id = 0; id < TABLE_COUNT; id++)
        table_begin_sizing(&merging.tables[id], id);
    bool well = add_all(&merging, failure);
    if (well) {
        struct trace_facts facts = members_facts(members);
        hid_t access = trace_file_access();
        hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
        H5Pclose(access);
        well = file >= 0 && trace_file_write_facts(file, &facts) &&
               write_tables(&merging, file, failure);
        well &= H5Fclose(file) >= 0;
    }
    map_free(&merging.inlined_by);
    return well;
}
