#include "lib/record/metrics.h"

static COLD uint32_t add_row(struct lane *lane, uint64_t key, struct origin origin,
                             const char *name)
{
    GUARD_SCOPE();
    size_t name_bytes = strlen(name) + 1;
    struct spool_metric *row = spool_allocate(sizeof *row + name_bytes, lane->number);
    if (!row || !map_put(&lane->metrics, key, spool_offset(row))) {
        spool_note(SHORTFALL_CALLS_LOST);
        return 0;
    }
    *row = (struct spool_metric){origin.node, origin.site};
    memcpy(row->name, name, name_bytes);
    spool_publish(row, CHUNK_METRIC);
    return spool_offset(row);
}

void metric_add(struct origin origin, const char *name, int64_t delta)
{
    struct lane *lane = origin.node ? recorder_own_lane() : NULL;
    if (!lane)
        return;
    uint64_t key = hash_add((uint64_t)origin.node << 32 | origin.site, (uintptr_t)name);
    uint32_t offset = (uint32_t)map_get(&lane->metrics, key);
    if (LIKELY(offset) || (offset = add_row(lane, key, origin, name)))
        ((struct spool_metric *)spool_at(offset))->value += delta;
}
