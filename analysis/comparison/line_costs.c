#include "analysis/comparison/line_costs.h"

#include "analysis/ledger/ledger.h"
#include "common/map.h"

#include <math.h>

static enum time_class class_of(const struct ledger_row *row)
{
    switch (row->time_class) {
    case LEDGER_COMMUNICATION:
        return CLASS_COMMUNICATION;
    case LEDGER_IO:
        return CLASS_IO;
    case LEDGER_DEVICE_WAIT:
        return CLASS_DEVICE_WAIT;
    default:
        return CLASS_COMPUTE;
    }
}

static bool add_row(line_costs *costs, struct map *places, const struct ledger_row *row)
{
    size_t index = 0;
    if (row->site) {
        uint64_t key = hash_text((uint64_t)row->site->line, row->site->file);
        if (!map_get(places, key) && !(ARRAY_PUSH(*costs, (struct line_cost){.site = row->site}) &&
                                       map_put(places, key, costs->count)))
            return false;
        index = map_get(places, key) - 1;
    }
    costs->items[index].time_s[class_of(row)] += row->in_runtime_s;
    return true;
}

bool line_costs_read(line_costs *costs, struct user_lines *lines)
{
    const struct profile *profile = lines->profile;
    if (!ARRAY_PUSH(*costs, (struct line_cost){0}))
        return trace_out_of_memory(profile->trace);
    /* A ledger of one rank holds the slowest. */
    struct ledger ledger = {0};
    struct map places = {0}; /* maps a line to its index + 1 */
    bool well = !profile->slowest || ledger_compute(&ledger, lines, &(struct phases){0}, 1);
    double explained_s = 0;
    FOR_EACH (row, ledger.rows) {
        if (row->thread || !(row->in_runtime_s > LEDGER_SHORTEST_S) || !well)
            continue;
        well = add_row(costs, &places, row) || trace_out_of_memory(profile->trace);
        explained_s += row->in_runtime_s;
    }
    costs->items[0].time_s[COST_OTHER] = fmax(profile->facts.runtime_s - explained_s, 0);
    map_free(&places);
    ledger_free(&ledger);
    return well;
}
