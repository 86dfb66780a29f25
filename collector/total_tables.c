/*
 * This file sums a rank's call trees by function. As in cProfile, recursive calls add no inclusive
 * time.
 */
#include "collector/rank_tables.h"

struct total {
    int64_t function;
    int64_t calls;
    int64_t primitive_calls;
    int64_t bytes;
    int64_t samples;
    int64_t counted_calls;
    bool estimated;
    bool calls_estimated;
    bool flops_estimated;
    int64_t inclusive_ticks;
    int64_t exclusive_ticks;
    int64_t comm_ticks;
    int64_t useful_ticks;
    int64_t inclusive_count; /* of one counter at a time */
    int64_t exclusive_count; /* of one counter at a time */
};

struct totals {
    ARRAY(struct total) rows;
    struct map by_function; /* index + 1 */
};

static struct total *total_of(struct totals *totals, const struct process *process,
                              const struct spool_node *node)
{
    int64_t function = process->functions.items[node->function].id;
    uint64_t place = map_get(&totals->by_function, (uint64_t)function);
    if (place)
        return &totals->rows.items[place - 1];
    if (!ARRAY_PUSH(totals->rows, (struct total){.function = function}) ||
        !map_put(&totals->by_function, (uint64_t)function, totals->rows.count))
        return NULL;
    return &totals->rows.items[totals->rows.count - 1];
}

static bool sum_times(struct totals *totals, const struct process *process, bool is_rank_itself)
{
    for (size_t i = 0; i < process->nodes.count; i++) {
        const struct spool_node *node = process->nodes.items[i].data;
        struct total *total = total_of(totals, process, node);
        if (!total)
            return false;
        total->calls += node->calls;
        if (node->flags & NODE_COUNTED)
            total->counted_calls += node->calls;
        total->bytes = count_sum(total->bytes, rank_node_bytes(node));
        total->estimated |= node->flags & NODE_SAMPLED;
        total->calls_estimated |= node->flags & NODE_CALLS_ESTIMATED;
        total->flops_estimated |= node->flags & (NODE_CALLS_ESTIMATED | NODE_FLOPS_ESTIMATED);
        total->exclusive_ticks += node->exclusive_ticks;
        if (node->flags & NODE_RECURSIVE)
            continue;
        total->samples += process->nodes.items[i].samples;
        total->primitive_calls += node->calls;
        total->inclusive_ticks += node->inclusive_ticks;
        total->comm_ticks += node->comm_ticks;
        if (is_rank_itself && process->tracks.items[process->nodes.items[i].track].number ==
                                  process->header->main_track)
            total->useful_ticks += node->inclusive_ticks - node->comm_ticks - node->startup_ticks;
    }
    return true;
}

static int64_t own_count(const struct process *process, const struct spool_node *node, int counter)
{
    const int64_t *counts =
        process_at(process, node->counts, process->header->counter_count, sizeof *counts);
    return counts ? counts[counter] : 0;
}

/* One of the rank's counters, as its processes are added. */
struct counting {
    const char *name;
    int64_t counter;
    int64_t first_node;
    int64_t sum;
    struct table *node_counts;
};

static bool sum_counter(struct totals *totals, const struct process *process,
                        struct counting *counting)
{
    int counter = 0;
    int count = (int)process->header->counter_count;
    while (counter < count && strcmp(process->header->counter_names[counter], counting->name) != 0)
        counter++;
    if (counter == count)
        return true;
    int64_t *below = calloc(process->nodes.count + 1, sizeof *below);
    if (!below)
        return false;
    for (size_t i = 0; i < process->tracks.count; i++)
        counting->sum += own_count(process, process->tracks.items[i].root, counter);
    /* Children come after their parents. */
    for (size_t i = process->nodes.count; i-- > 0;) {
        const struct process_node *node = &process->nodes.items[i];
        struct total *total = total_of(totals, process, node->data);
        int64_t own = own_count(process, node->data, counter);
        counting->sum += own;
        if (own)
            TABLE_ADD(counting->node_counts,
                      NODE_COUNTS, [NODE_COUNTS_counter] = {counting->counter},
                      [NODE_COUNTS_node] = {counting->first_node + (int64_t)i},
                      [NODE_COUNTS_exclusive] = {own});
        if (total) {
            total->exclusive_count += own;
            if (!(node->data->flags & NODE_RECURSIVE))
                total->inclusive_count += own + below[i];
        }
        if (node->parent >= 0)
            below[node->parent] += own + below[i];
    }
    free(below);
    return true;
}

/*
 * Whether the threads that have counters did nearly all of the rank's work. The workers of BLAS and
 * OpenMP have none, nor have forked children.
 */
static bool counters_cover(const struct rank *rank)
{
    enum { UNCOUNTED_ONE_PART_IN = 20, NEGLIGIBLE_NS = 20000000 };
    double all_ns = (double)rank->processes.items[0].header->all_processor_ns;
    double uncounted_ns = all_ns;
    FOR_EACH (process, rank->processes)
        uncounted_ns -= (double)process->header->counted_processor_ns;
    return uncounted_ns < NEGLIGIBLE_NS || uncounted_ns < all_ns / UNCOUNTED_ONE_PART_IN;
}

static bool add_counter(struct totals *totals, const struct rank *rank, int counter,
                        struct table *tables)
{
    const struct spool_header *header = rank->processes.items[0].header;
    struct counting counting = {.name = header->counter_names[counter],
                                .counter = counter,
                                .node_counts = &tables[TABLE_NODE_COUNTS]};
    FOR_EACH (process, rank->processes) {
        if (!sum_counter(totals, process, &counting))
            return false;
        counting.first_node += (int64_t)process->nodes.count;
    }
    if (header->counter_roles[counter] != COUNTER_MODEL && !counters_cover(rank))
        counting.sum = TRACE_UNKNOWN;
    TABLE_ADD(
        &tables[TABLE_COUNTERS],
        COUNTERS, [COUNTERS_name] = {.text = header->counter_names[counter]},
        [COUNTERS_flops] = {header->counter_roles[counter]}, [COUNTERS_total] = {counting.sum});
    FOR_EACH (total, totals->rows) {
        if (total->inclusive_count || total->exclusive_count)
            TABLE_ADD(&tables[TABLE_COUNTS],
                      COUNTS, [COUNTS_counter] = {counter}, [COUNTS_function] = {total->function},
                      [COUNTS_inclusive] = {total->inclusive_count},
                      [COUNTS_exclusive] = {total->exclusive_count});
        total->inclusive_count = total->exclusive_count = 0;
    }
    return true;
}

void rank_rows_of_totals(const struct rank *rank, struct table *tables)
{
    struct totals totals = {0};
    bool well = !rank->processes.count ||
                ARRAY_RESERVE(totals.rows, rank->processes.items[0].functions.count);
    for (size_t p = 0; p < rank->processes.count && well; p++)
        well = sum_times(&totals, &rank->processes.items[p], p == 0);
    FOR_EACH (total, totals.rows) {
        TABLE_ADD(
            &tables[TABLE_TOTALS], TOTALS, [TOTALS_function] = {total->function},
            [TOTALS_calls] = {total->calls}, [TOTALS_primitive_calls] = {total->primitive_calls},
            [TOTALS_inclusive_ns] = {rank_duration_ns(rank, total->inclusive_ticks)},
            [TOTALS_exclusive_ns] = {rank_duration_ns(rank, total->exclusive_ticks)},
            [TOTALS_mpi_ns] = {rank_duration_ns(rank, total->comm_ticks)},
            [TOTALS_useful_ns] = {rank_duration_ns(rank, total->useful_ticks)},
            [TOTALS_bytes] = {total->bytes}, [TOTALS_estimated] = {total->estimated},
            [TOTALS_samples] = {total->samples}, [TOTALS_counted_calls] = {total->counted_calls},
            [TOTALS_calls_estimated] = {total->calls_estimated},
            [TOTALS_flops_estimated] = {total->flops_estimated});
    }
    for (uint32_t i = 0;
         well && rank->processes.count && i < rank->processes.items[0].header->counter_count; i++)
        well = add_counter(&totals, rank, (int)i, tables);
    tables[TABLE_TOTALS].failed |= !well;
    free(totals.rows.items);
    map_free(&totals.by_function);
}
