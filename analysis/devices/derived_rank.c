#include "analysis/devices/derived_rank.h"

#include <string.h>

/* A transfer is named as its call is, and then says how it ran: "nccl:all_reduce Ring/LL". */
static uint64_t first_word(const char *name)
{
    return hash_bytes(0, name, strcspn(name, " "));
}

bool device_functions_read(struct device_functions *functions, struct trace *trace)
{
    *functions = (struct device_functions){.awaited_work = -1};
    const struct rows *rows = &functions->rows;
    if (!trace_read(trace, TABLE_FUNCTIONS, 0, trace->rows[TABLE_FUNCTIONS], &functions->rows))
        return false;
    struct map calls = {0}; /* maps a name's first word to the call's id + 1 */
    functions->call_of = calloc(rows->count + 1, sizeof *functions->call_of);
    bool well = functions->call_of;
    for (size_t i = 0; i < rows->count && well; i++) {
        const char *name = rows_text(rows, FUNCTIONS_name, i);
        int64_t kind = rows->numbers[FUNCTIONS_kind][i];
        if (kind == FUNCTION_COMM)
            well = map_put(&calls, first_word(name), i + 1);
        if (kind == FUNCTION_DEVICE_WAIT && strcmp(name, DEVICE_WORK_NAME) == 0)
            functions->awaited_work = (int64_t)i;
    }
    for (size_t i = 0; i < rows->count && well; i++) {
        functions->call_of[i] = -1;
        if (rows->numbers[FUNCTIONS_kind][i] == FUNCTION_TRANSFER)
            functions->call_of[i] +=
                (int64_t)map_get(&calls, first_word(rows_text(rows, FUNCTIONS_name, i)));
    }
    functions->send = (int64_t)map_get(&calls, first_word("nccl:send")) - 1;
    functions->recv = (int64_t)map_get(&calls, first_word("nccl:recv")) - 1;
    map_free(&calls);
    return well || trace_out_of_memory(trace);
}

void device_functions_free(struct device_functions *functions)
{
    rows_free(&functions->rows);
    free(functions->call_of);
}

static void count_samples(struct derived_rank *rank, const struct rows *samples)
{
    for (size_t i = 0; i < samples->count; i++) {
        int64_t row = samples->numbers[LINE_SAMPLES_node][i];
        int64_t state = samples->numbers[LINE_SAMPLES_state][i];
        if (row < 0 || state == SAMPLE_IN_CALLEE)
            continue;
        struct derived_node *node = &rank->nodes.items[row];
        node->samples += samples->numbers[LINE_SAMPLES_samples][i];
        if (state == SAMPLE_BLOCKED)
            node->blocked_samples += samples->numbers[LINE_SAMPLES_samples][i];
    }
}

/*
 * Work that a library's thread launched has the main thread's path, and gets that path's most
 * sampled line.
 */
static bool find_launching_lines(struct derived_rank *rank, const struct rows *samples)
{
    const int64_t *times_ns = samples->numbers[LINE_SAMPLES_time_ns];
    struct map longest = {0}; /* maps a node to its longest row + 1 */
    bool well = true;
    for (size_t i = 0; i < samples->count && well; i++) {
        int64_t node = samples->numbers[LINE_SAMPLES_node][i];
        uint64_t other = map_get(&longest, (uint64_t)node);
        if (node >= 0 && (!other || times_ns[i] > times_ns[other - 1]))
            well = map_put(&longest, (uint64_t)node, i + 1);
    }
    FOR_EACH (node, rank->nodes) {
        uint64_t row = map_get(&longest, (uint64_t)node->cells[NODES_origin]);
        bool is_on_device =
            rank->thread_rows.numbers[THREADS_device][node->cells[NODES_thread]] >= 0;
        if (row && is_on_device && node->cells[NODES_site] < 0)
            node->cells[NODES_site] = samples->numbers[LINE_SAMPLES_site][row - 1];
    }
    map_free(&longest);
    return well || trace_out_of_memory(rank->trace);
}

bool derived_rank_read(struct derived_rank *rank)
{
    struct trace *trace = rank->trace;
    const struct rows *measured = &rank->measured_nodes;
    struct rows samples = {0};
    bool well =
        events_list_threads(trace, rank->rank, &rank->threads) &&
        trace_read_rank(trace, TABLE_THREADS, rank->rank, &rank->thread_rows) &&
        trace_read_rank(trace, TABLE_COMMUNICATORS, rank->rank, &rank->communicators) &&
        trace_read_with_nodes(trace, TABLE_LINE_SAMPLES, LINE_SAMPLES_node, LINE_SAMPLES_site,
                              rank->rank, &samples, &rank->measured_nodes) &&
        (ARRAY_RESERVE(rank->nodes, measured->count) || trace_out_of_memory(trace));
    for (size_t i = 0; i < measured->count && well; i++) {
        struct derived_node *node = &rank->nodes.items[rank->nodes.count++];
        *node = (struct derived_node){0};
        for (int column = 0; column < NODES_COLUMN_COUNT; column++)
            node->cells[column] = measured->numbers[column][i];
    }
    if (well)
        count_samples(rank, &samples);
    well = well && find_launching_lines(rank, &samples);
    rows_free(&samples);
    return well;
}

void derived_rank_free(struct derived_rank *rank)
{
    free(rank->threads.items);
    rows_free(&rank->thread_rows);
    rows_free(&rank->measured_nodes);
    rows_free(&rank->communicators);
    free(rank->nodes.items);
    map_free(&rank->added_nodes);
    map_free_with_blocks(&rank->sent);
}

int64_t derived_rank_find_node(struct derived_rank *rank, struct node_place place)
{
    uint64_t key = hash_bytes(0, &place, sizeof place);
    uint64_t found = map_get(&rank->added_nodes, key);
    if (found)
        return (int64_t)found - 1;
    struct derived_node node = {.cells = {[NODES_thread] = place.thread,
                                          [NODES_parent] = place.parent,
                                          [NODES_function] = place.function,
                                          [NODES_site] = place.site,
                                          [NODES_origin] = place.origin}};
    if (ARRAY_PUSH(rank->nodes, node) && map_put(&rank->added_nodes, key, rank->nodes.count))
        return (int64_t)rank->nodes.count - 1;
    trace_out_of_memory(rank->trace);
    return -1;
}
