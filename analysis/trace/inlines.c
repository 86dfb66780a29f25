#include "analysis/trace/inlines.h"

#include <sys/param.h>

bool inlines_read(struct inlines *inlines, struct trace *trace)
{
    struct rows *rows = &inlines->rows;
    if (!trace_read(trace, TABLE_INLINES, 0, trace->rows[TABLE_INLINES], rows) ||
        !trace_check_range(trace, TABLE_INLINES, rows, INLINES_function, 0,
                           trace->rows[TABLE_FUNCTIONS]))
        return false;
    for (size_t i = rows->count; i-- > 0;)
        if (!map_put(&inlines->first_by_address, (uint64_t)rows->numbers[INLINES_address][i],
                     i + 1))
            return trace_out_of_memory(trace);
    return true;
}

void inlines_free(struct inlines *inlines)
{
    rows_free(&inlines->rows);
    map_free(&inlines->first_by_address);
}

size_t inlines_at(const struct inlines *inlines, int64_t address, const int64_t **functions)
{
    size_t first = address < 0 ? 0 : map_get(&inlines->first_by_address, (uint64_t)address);
    size_t end = first;
    if (!first)
        return 0;
    while (end < inlines->rows.count && inlines->rows.numbers[INLINES_address][end] == address)
        end++;
    *functions = inlines->rows.numbers[INLINES_function] + first - 1;
    return end - first + 1;
}

/* Returns whether the `index`th function inlined in a node is also running further up. */
static bool is_recursive(const struct inlines *inlines, const struct rows *nodes, int64_t node,
                         size_t index, int64_t function)
{
    for (bool own = true; node >= 0; node = nodes->numbers[NODES_parent][node], own = false) {
        const int64_t *functions;
        size_t count = inlines_at(inlines, nodes->numbers[NODES_site][node], &functions);
        for (size_t i = 0; i < count && (!own || i < index); i++)
            if (functions[i] == function)
                return true;
    }
    return false;
}

bool inlines_add_totals(const struct inlines *inlines, struct trace *trace,
                        const struct rows *nodes, struct rows *totals)
{
    struct rows more = {0};
    struct map by_function = {0};
    bool well = rows_make(trace, TABLE_TOTALS, totals->count + inlines->rows.count, &more);
    int64_t *const *node = nodes->numbers;
    int64_t **total = more.numbers;
    for (; more.count < totals->count && well; more.count++) {
        for (int c = 0; c < TOTALS_COLUMN_COUNT; c++)
            total[c][more.count] = totals->numbers[c][more.count];
        well = map_put(&by_function, (uint64_t)total[TOTALS_function][more.count], more.count + 1);
    }
    for (size_t n = 0; n < nodes->count && well; n++) {
        const int64_t *functions;
        uint64_t holder = map_get(&by_function, (uint64_t)node[NODES_function][n]);
        size_t count = 0;
        if (holder)
            count = inlines_at(inlines, node[NODES_site][n], &functions);
        for (size_t i = 0; i < count && well; i++) {
            if (!map_get(&by_function, (uint64_t)functions[i])) {
                more.count++;
                well = map_put(&by_function, (uint64_t)functions[i], more.count);
                if (!well)
                    break;
            }
            size_t row = map_get(&by_function, (uint64_t)functions[i]) - 1;
            bool counts = !is_recursive(inlines, nodes, (int64_t)n, i, functions[i]);
            int64_t own_ns = 0;
            if (i + 1 == count)
                own_ns = node[NODES_exclusive_ns][n];
            total[TOTALS_function][row] = functions[i];
            total[TOTALS_estimated][row] = true;
            if (counts) {
                total[TOTALS_inclusive_ns][row] += node[NODES_inclusive_ns][n];
                total[TOTALS_samples][row] += node[NODES_samples][n];
            }
            total[TOTALS_exclusive_ns][row] += own_ns;
            total[TOTALS_exclusive_ns][holder - 1] -=
                MIN(own_ns, total[TOTALS_exclusive_ns][holder - 1]);
        }
    }
    map_free(&by_function);
    rows_free(totals);
    *totals = more;
    return well || trace_out_of_memory(trace);
}
