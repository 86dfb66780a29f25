#include "lib/record/metrics.h"

static COLD uint32_t add_row(struct track *track, uint64_t key, struct origin origin,
                             const char *name)
{
    GUARD_SCOPE();
    size_t name_bytes = strlen(name) + 1;
    struct spool_metric *row = spool_allocate(sizeof *row + name_bytes, track->number);
    if (!row || !map_put(&track->metrics, key, spool_offset(row))) {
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
    struct track *track = origin.node ? recorder_own_track() : NULL;
    if (!track)
        return;
    uint64_t key = hash_add((uint64_t)origin.node << 32 | origin.site, (uintptr_t)name);
    uint32_t offset = (uint32_t)map_get(&track->metrics, key);
    if (LIKELY(offset) || (offset = add_row(track, key, origin, name)))
        ((struct spool_metric *)spool_at(offset))->value += delta;
}
