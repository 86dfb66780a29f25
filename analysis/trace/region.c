#include "analysis/trace/region.h"

#include "analysis/timeline/events.h"
#include "common/map.h"

#include <stdlib.h>
#include <sys/param.h>

static bool choose(struct region *region, const struct rows *functions, const char *name,
                   bool any_kind)
{
    bool found = false;
    for (size_t i = 0; i < functions->count; i++) {
        int64_t kind = functions->numbers[FUNCTIONS_kind][i];
        bool has_kind = kind == FUNCTION_REGION;
        if (any_kind)
            has_kind = !(function_kind(kind)->traits & (TRAIT_PLACE | TRAIT_INSTANT));
        region->is_region[i] =
            has_kind && strcmp(rows_text(functions, FUNCTIONS_name, i), name) == 0;
        found |= region->is_region[i];
    }
    return found;
}

bool region_open(struct region *region, struct trace *trace, const struct rows *functions,
                 const char *name)
{
    *region = (struct region){.trace = trace,
                              .is_region = calloc(functions->count + 1, sizeof(bool)),
                              .functions = functions,
                              .rank = -1};
    if (!region->is_region)
        return trace_out_of_memory(trace);
    if (choose(region, functions, name, false) || choose(region, functions, name, true))
        return true;
    char known[200] = "";
    for (size_t i = 0; i < functions->count; i++)
        if (functions->numbers[FUNCTIONS_kind][i] == FUNCTION_REGION)
            TEXT_ADD(known, "%s'%.40s'", known[0] ? ", " : "; its regions are ",
                     rows_text(functions, FUNCTIONS_name, i));
    return failure_set(&trace->failure, "%s has no region or function called '%s'%s", trace->path,
                       name, known);
}

void region_close(struct region *region)
{
    free(region->is_region);
    free(region->node_by_row);
    rows_free(&region->nodes);
}

/* A call that was recursive may be so only through calls outside the region. */
static bool is_recursive(int64_t *const *column, int64_t node)
{
    for (int64_t above = column[NODES_parent][node]; above >= 0;
         above = column[NODES_parent][above])
        if (column[NODES_function][above] == column[NODES_function][node])
            return true;
    return false;
}

/*
 * A track's work is within the region if its origin is. The origin may be a later row, so this
 * takes two passes.
 */
static void number_nodes_within(struct region *region)
{
    int64_t *const *column = region->nodes.numbers;
    int64_t *within = region->node_by_row;
    int64_t kept = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < region->nodes.count; i++) {
            int64_t above = column[NODES_parent][i];
            if (above < 0)
                above = column[NODES_origin][i];
            within[i] =
                region->is_region[column[NODES_function][i]] || (above >= 0 && within[above]);
        }
    }
    for (size_t i = 0; i < region->nodes.count; i++)
        region->node_by_row[i] = within[i] ? kept++ : -1;
}

static void keep_nodes_within(struct region *region)
{
    int64_t **column = region->nodes.numbers;
    int64_t kept = 0;
    number_nodes_within(region);
    for (size_t i = 0; i < region->nodes.count; i++) {
        int64_t parent = column[NODES_parent][i];
        int64_t origin = column[NODES_origin][i];
        bool repeats_folded = (~column[NODES_flags][i] & (NODE_FOLDED | NODE_RECURSIVE)) == 0;
        region->misses_folded |=
            region->node_by_row[i] < 0 && (column[NODES_flags][i] & NODE_FOLDED);
        if (region->node_by_row[i] < 0)
            continue;
        for (int c = 0; c < NODES_COLUMN_COUNT; c++)
            column[c][kept] = column[c][i];
        column[NODES_parent][kept] = parent < 0 ? -1 : region->node_by_row[parent];
        column[NODES_origin][kept] = origin < 0 ? -1 : region->node_by_row[origin];
        if ((column[NODES_flags][kept] & NODE_RECURSIVE) && !repeats_folded &&
            !is_recursive(column, kept))
            column[NODES_flags][kept] &= ~NODE_RECURSIVE;
        kept++;
    }
    region->nodes.count = (size_t)kept;
}

static bool choose_thread(struct region *region)
{
    struct rows threads = {0};
    if (!trace_read_rank(region->trace, TABLE_THREADS, region->rank, &threads))
        return false;
    /* Neither column is otherwise needed here. */
    int64_t *time_ns = threads.numbers[THREADS_pid];
    int64_t *mpi_ns = threads.numbers[THREADS_events];
    int64_t *const *column = region->nodes.numbers;
    for (size_t t = 0; t < threads.count; t++) {
        time_ns[t] = 0;
        mpi_ns[t] = 0;
    }
    for (size_t i = 0; i < region->nodes.count && threads.count; i++) {
        if (column[NODES_parent][i] >= 0)
            continue;
        time_ns[column[NODES_thread][i]] += column[NODES_inclusive_ns][i];
        mpi_ns[column[NODES_thread][i]] += column[NODES_mpi_ns][i];
    }
    region->thread = -1;
    region->time_ns = 0;
    region->mpi_ns = 0;
    for (size_t t = 0; t < threads.count; t++) {
        if (rows_text(&threads, THREADS_name, t)[0])
            continue;
        bool is_main = threads.numbers[THREADS_main][t] && time_ns[t] > 0;
        if (is_main || time_ns[t] > region->time_ns) {
            region->thread = (int64_t)t;
            region->time_ns = time_ns[t];
            region->mpi_ns = MIN(mpi_ns[t], time_ns[t]);
        }
        if (is_main)
            break;
    }
    rows_free(&threads);
    return true;
}

static void sum_classes(struct region *region)
{
    int64_t *const *column = region->nodes.numbers;
    region->io_ns = 0;
    region->device_wait_ns = 0;
    for (size_t i = 0; i < region->nodes.count; i++) {
        if (column[NODES_thread][i] != region->thread)
            continue;
        int64_t kind = region->functions->numbers[FUNCTIONS_kind][column[NODES_function][i]];
        if (function_kind(kind)->time_class == CLASS_IO)
            region->io_ns += column[NODES_exclusive_ns][i];
        else if (function_kind(kind)->time_class == CLASS_DEVICE_WAIT)
            region->device_wait_ns += column[NODES_exclusive_ns][i];
    }
}

bool region_visit(struct region *region, int64_t rank)
{
    if (region->rank == rank)
        return true;
    free(region->node_by_row);
    region->node_by_row = NULL;
    region->rank = -1;
    if (!trace_read_nodes(region->trace, rank, &region->nodes))
        return false;
    region->node_by_row = calloc(region->nodes.count + 1, sizeof(int64_t));
    if (!region->node_by_row)
        return trace_out_of_memory(region->trace);
    keep_nodes_within(region);
    region->rank = rank;
    if (!choose_thread(region))
        return false;
    sum_classes(region);
    return true;
}

/* These rows are summed by a key. They have room for all that can come. */
struct sums {
    struct rows *rows;
    struct map by_key; /* maps a key to its row + 1 */
    bool failed;
};

static size_t row_for(struct sums *sums, uint64_t key)
{
    uint64_t place = map_get(&sums->by_key, key);
    if (!place)
        sums->failed |= !map_put(&sums->by_key, key, place = ++sums->rows->count);
    return place - 1;
}

static bool copy_nodes(struct region *region, struct sums *sums)
{
    if (!rows_make(region->trace, TABLE_NODES, region->nodes.count, sums->rows))
        return false;
    sums->rows->count = region->nodes.count;
    for (int c = 0; c < NODES_COLUMN_COUNT && region->nodes.count; c++)
        memcpy(sums->rows->numbers[c], region->nodes.numbers[c],
               region->nodes.count * sizeof(int64_t));
    return true;
}

static bool sum_totals(struct region *region, struct sums *sums)
{
    if (!rows_make(region->trace, TABLE_TOTALS, region->nodes.count, sums->rows))
        return false;
    int64_t *const *node = region->nodes.numbers;
    int64_t **total = sums->rows->numbers;
    for (size_t i = 0; i < region->nodes.count; i++) {
        size_t row = row_for(sums, (uint64_t)node[NODES_function][i]);
        total[TOTALS_function][row] = node[NODES_function][i];
        total[TOTALS_calls][row] += node[NODES_calls][i];
        total[TOTALS_exclusive_ns][row] += node[NODES_exclusive_ns][i];
        total[TOTALS_estimated][row] |= (node[NODES_flags][i] & NODE_SAMPLED) != 0;
        total[TOTALS_calls_estimated][row] |= (node[NODES_flags][i] & NODE_CALLS_ESTIMATED) != 0;
        total[TOTALS_flops_estimated][row] |=
            (node[NODES_flags][i] & (NODE_CALLS_ESTIMATED | NODE_FLOPS_ESTIMATED)) != 0;
        if (node[NODES_flags][i] & NODE_COUNTED)
            total[TOTALS_counted_calls][row] += node[NODES_calls][i];
        total[TOTALS_bytes][row] = count_sum(total[TOTALS_bytes][row], node[NODES_bytes][i]);
        if (node[NODES_flags][i] & NODE_RECURSIVE)
            continue;
        total[TOTALS_samples][row] += node[NODES_samples][i];
        total[TOTALS_primitive_calls][row] += node[NODES_calls][i];
        total[TOTALS_inclusive_ns][row] += node[NODES_inclusive_ns][i];
        total[TOTALS_mpi_ns][row] += node[NODES_mpi_ns][i];
        if (node[NODES_thread][i] == region->thread &&
            node[NODES_inclusive_ns][i] > node[NODES_mpi_ns][i])
            total[TOTALS_useful_ns][row] += node[NODES_inclusive_ns][i] - node[NODES_mpi_ns][i];
    }
    return true;
}

static bool read_node_counts(struct region *region, struct rows *counts)
{
    struct trace *trace = region->trace;
    return trace_read_rank(trace, TABLE_NODE_COUNTS, region->rank, counts) &&
           trace_check_range(trace, TABLE_NODE_COUNTS, counts, NODE_COUNTS_node, 0,
                             trace_rank_rows(trace, TABLE_NODES, region->rank)) &&
           trace_check_range(trace, TABLE_NODE_COUNTS, counts, NODE_COUNTS_counter, 0,
                             trace_rank_rows(trace, TABLE_COUNTERS, region->rank));
}

static bool sum_counters(struct region *region, struct sums *sums)
{
    struct rows counts = {0};
    bool well = trace_read_rank(region->trace, TABLE_COUNTERS, region->rank, sums->rows) &&
                read_node_counts(region, &counts);
    int64_t *total = sums->rows->numbers[COUNTERS_total];
    for (size_t i = 0; i < sums->rows->count; i++)
        total[i] = total[i] < 0 ? TRACE_UNKNOWN : 0;
    for (size_t i = 0; i < counts.count && well; i++) {
        int64_t *sum = &total[counts.numbers[NODE_COUNTS_counter][i]];
        if (*sum >= 0 && region->node_by_row[counts.numbers[NODE_COUNTS_node][i]] >= 0)
            *sum += counts.numbers[NODE_COUNTS_exclusive][i];
    }
    rows_free(&counts);
    return well;
}

static bool sum_counts(struct region *region, struct sums *sums)
{
    struct rows counts = {0};
    size_t counters = (size_t)trace_rank_rows(region->trace, TABLE_COUNTERS, region->rank);
    bool well = read_node_counts(region, &counts) &&
                rows_make(region->trace, TABLE_COUNTS, counters * region->nodes.count, sums->rows);
    int64_t *const *column = region->nodes.numbers;
    int64_t **sum = sums->rows->numbers;
    for (size_t i = 0; i < counts.count && well; i++) {
        int64_t own = region->node_by_row[counts.numbers[NODE_COUNTS_node][i]];
        int64_t counter = counts.numbers[NODE_COUNTS_counter][i];
        int64_t count = counts.numbers[NODE_COUNTS_exclusive][i];
        for (int64_t node = own; node >= 0 && !sums->failed; node = column[NODES_parent][node]) {
            size_t row =
                row_for(sums, (uint64_t)counter << 32 | (uint64_t)column[NODES_function][node]);
            sum[COUNTS_counter][row] = counter;
            sum[COUNTS_function][row] = column[NODES_function][node];
            if (node == own)
                sum[COUNTS_exclusive][row] += count;
            sum[COUNTS_inclusive][row] += column[NODES_flags][node] & NODE_RECURSIVE ? 0 : count;
        }
    }
    rows_free(&counts);
    return well;
}

/*
 * Timed lines are not kept by call path, so a function that ran within the region keeps all of its
 * lines.
 */
static bool sum_lines(struct region *region, struct sums *sums)
{
    if (!trace_read_rank(region->trace, TABLE_LINES, region->rank, sums->rows))
        return false;
    int64_t *const *node = region->nodes.numbers;
    int64_t **line = sums->rows->numbers;
    struct rows sites = {0};
    struct sums by_site = {&sites};
    bool well = rows_make(region->trace, TABLE_LINES, region->nodes.count, &sites);
    for (size_t i = 0; i < region->nodes.count && well; i++) {
        size_t row = row_for(
            &by_site, hash_add((uint64_t)node[NODES_function][i], (uint64_t)node[NODES_site][i]));
        sites.numbers[LINES_hits][row] += node[NODES_calls][i];
        sites.numbers[LINES_time_ns][row] += node[NODES_inclusive_ns][i];
    }
    size_t kept = 0;
    for (size_t i = 0; i < sums->rows->count && well; i++) {
        uint64_t function = (uint64_t)line[LINES_function][i];
        uint64_t site;
        if (line[LINES_source][i] < 0 || line[LINES_hits][i] < 0)
            site = 0;
        else
            site = map_get(&by_site.by_key, hash_add(function, (uint64_t)line[LINES_source][i]));
        if (!site && !map_get(&by_site.by_key, hash_add(function, UINT64_MAX)))
            continue;
        for (int c = 0; c < LINES_COLUMN_COUNT; c++) {
            if (site && (c == LINES_hits || c == LINES_time_ns))
                line[c][kept] = sites.numbers[c][site - 1];
            else
                line[c][kept] = line[c][i];
        }
        kept++;
    }
    sums->rows->count = kept;
    sums->failed = by_site.failed;
    map_free(&by_site.by_key);
    rows_free(&sites);
    return well;
}

static bool sum_messages(struct region *region, struct sums *sums)
{
    struct trace *trace = region->trace;
    if (!rows_make(trace, TABLE_MESSAGES, (size_t)trace->facts.ranks, sums->rows))
        return false;
    struct events events;
    struct event event;
    struct operation sent;
    events_open(&events, trace, region->rank, 1);
    while (!sums->failed && !trace->failure.text[0] && events_next(&events, &event)) {
        for (int64_t i = 0; i < event.operations && region->node_by_row[event.node] >= 0 &&
                            !sums->failed && events_operation(&events, &event, i, &sent);
             i++) {
            if (!operation_is(sent.kind, TRAIT_SENDS) || sent.peer < 0 ||
                sent.peer >= trace->facts.ranks)
                continue;
            size_t row = row_for(sums, (uint64_t)sent.peer);
            sums->rows->numbers[MESSAGES_to][row] = sent.peer;
            sums->rows->numbers[MESSAGES_count][row]++;
            sums->rows->numbers[MESSAGES_bytes][row] += sent.bytes;
        }
    }
    events_close(&events);
    return !trace->failure.text[0];
}

bool region_read(struct region *region, enum table_id table, int64_t rank, struct rows *rows)
{
    static bool (*const readers[TABLE_COUNT])(struct region *, struct sums *) = {
        [TABLE_NODES] = copy_nodes,  [TABLE_TOTALS] = sum_totals, [TABLE_COUNTERS] = sum_counters,
        [TABLE_COUNTS] = sum_counts, [TABLE_LINES] = sum_lines,   [TABLE_MESSAGES] = sum_messages};
    struct sums sums = {rows};
    bool well = region_visit(region, rank) && readers[table](region, &sums);
    map_free(&sums.by_key);
    return well && (!sums.failed || trace_out_of_memory(region->trace));
}
