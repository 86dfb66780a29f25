#include "analysis/devices/derived_sums.h"

#include <sys/param.h>

struct total_change {
    int64_t cells[TOTALS_COLUMN_COUNT];
    bool is_written;
};

static int64_t change_of(const struct derived_rank *rank, size_t node, int column)
{
    const struct rows *measured = &rank->measured_nodes;
    int64_t before = 0;
    if (node < measured->count)
        before = measured->numbers[column][node];
    return rank->nodes.items[node].cells[column] - before;
}

/* As in the collector, recursive calls add no inclusive time. */
static void add_change(const struct derived_rank *rank, size_t node, int64_t *total)
{
    const int64_t *cells = rank->nodes.items[node].cells;
    int64_t inclusive_ns = change_of(rank, node, NODES_inclusive_ns);
    int64_t comm_ns = change_of(rank, node, NODES_mpi_ns);
    total[TOTALS_calls] += change_of(rank, node, NODES_calls);
    total[TOTALS_bytes] += change_of(rank, node, NODES_bytes);
    total[TOTALS_exclusive_ns] += change_of(rank, node, NODES_exclusive_ns);
    if (cells[NODES_flags] & NODE_RECURSIVE)
        return;
    total[TOTALS_primitive_calls] += change_of(rank, node, NODES_calls);
    total[TOTALS_inclusive_ns] += inclusive_ns;
    total[TOTALS_mpi_ns] += comm_ns;
    if (rank->threads.items[cells[NODES_thread]].is_main)
        total[TOTALS_useful_ns] += inclusive_ns - comm_ns;
}

static bool write_totals(const struct derived_rank *rank, struct derived_file *file)
{
    struct map changes = {0}; /* by function */
    struct rows rows = {0};
    bool well = trace_read_rank(rank->trace, TABLE_TOTALS, rank->rank, &rows);
    for (size_t node = 0; node < rank->nodes.count && well; node++) {
        uint64_t function = (uint64_t)rank->nodes.items[node].cells[NODES_function];
        struct total_change *change = map_find_or_make(&changes, function, sizeof *change);
        well = change || trace_out_of_memory(rank->trace);
        if (change)
            add_change(rank, node, change->cells);
    }
    for (size_t i = 0; i < rows.count && well; i++) {
        uint64_t function = (uint64_t)rows.numbers[TOTALS_function][i];
        struct total_change *change = (void *)(uintptr_t)map_get(&changes, function);
        if (!change)
            continue;
        change->is_written = true;
        for (int column = 0; column < TOTALS_COLUMN_COUNT; column++)
            if (change->cells[column])
                rows.numbers[column][i] = MAX(rows.numbers[column][i] + change->cells[column], 0);
    }
    derived_file_add_rows(file, TABLE_TOTALS, &rows);
    for (size_t node = rank->measured_nodes.count; node < rank->nodes.count && well; node++) {
        int64_t function = rank->nodes.items[node].cells[NODES_function];
        struct total_change *change = (void *)(uintptr_t)map_get(&changes, (uint64_t)function);
        if (!change || change->is_written)
            continue;
        change->cells[TOTALS_function] = function;
        derived_file_add(file, TABLE_TOTALS, change->cells);
        change->is_written = true;
    }
    rows_free(&rows);
    map_free_with_blocks(&changes);
    return well;
}

/* Readers add up the rows of one function and line. */
static void write_lines(const struct derived_rank *rank, struct derived_file *file)
{
    derived_file_copy_rank(file, TABLE_LINES, rank->rank);
    for (size_t node = 0; node < rank->nodes.count; node++) {
        const int64_t *cells = rank->nodes.items[node].cells;
        int64_t site = cells[NODES_site];
        bool was_listed = node < rank->measured_nodes.count && !change_of(rank, node, NODES_site);
        if (site < 0 || was_listed)
            continue;
        int64_t line[LINES_COLUMN_COUNT] = {[LINES_function] = cells[NODES_function],
                                            [LINES_line] =
                                                rank->functions->rows.numbers[FUNCTIONS_line][site],
                                            [LINES_source] = site,
                                            [LINES_hits] = cells[NODES_calls],
                                            [LINES_time_ns] = cells[NODES_inclusive_ns]};
        derived_file_add(file, TABLE_LINES, line);
    }
}

struct message_row {
    int64_t cells[MESSAGES_COLUMN_COUNT];
};

static int by_peer(const void *left, const void *right)
{
    const struct message_row *a = left;
    const struct message_row *b = right;
    return ORDER(a->cells[MESSAGES_to], b->cells[MESSAGES_to]);
}

static struct message_row message_row(int64_t to, int64_t count, int64_t bytes)
{
    return (struct message_row){
        {[MESSAGES_to] = to, [MESSAGES_count] = count, [MESSAGES_bytes] = bytes}};
}

static bool write_messages(const struct derived_rank *rank, struct derived_file *file)
{
    ARRAY(struct message_row) all = {0};
    struct rows rows = {0};
    if (!trace_read_rank(rank->trace, TABLE_MESSAGES, rank->rank, &rows))
        return false;
    bool well = true;
    for (size_t i = 0; i < rows.count && well; i++)
        well = ARRAY_PUSH(all,
                          message_row(rows.numbers[MESSAGES_to][i], rows.numbers[MESSAGES_count][i],
                                      rows.numbers[MESSAGES_bytes][i]));
    for (size_t i = 0; i < rank->sent.capacity && well; i++) {
        const struct map_entry *entry = &rank->sent.entries[i];
        const struct sent_messages *sent = (const void *)(uintptr_t)entry->value;
        if (sent)
            well = ARRAY_PUSH(all, message_row((int64_t)entry->key, sent->count, sent->bytes));
    }
    SORT(all, by_peer);
    FOR_EACH (row, all) {
        if (row + 1 < all.items + all.count && by_peer(row, row + 1) == 0) {
            row[1].cells[MESSAGES_count] += row->cells[MESSAGES_count];
            row[1].cells[MESSAGES_bytes] += row->cells[MESSAGES_bytes];
        } else {
            derived_file_add(file, TABLE_MESSAGES, row->cells);
        }
    }
    rows_free(&rows);
    free(all.items);
    return well || trace_out_of_memory(rank->trace);
}

bool derived_sums_write(const struct derived_rank *rank, struct derived_file *file)
{
    FOR_EACH (node, rank->nodes) {
        /* Counting a call, and rounding, can leave a little less than its pieces. */
        struct derived_node written = *node;
        written.cells[NODES_exclusive_ns] = MAX(written.cells[NODES_exclusive_ns], 0);
        derived_file_add(file, TABLE_NODES, written.cells);
    }
    write_lines(rank, file);
    return write_totals(rank, file) && write_messages(rank, file);
}
