#include "lib/job/clock_anchors.h"

/* No crystal drifts so far. Such a result means that the ranks did not count the same calls. */
#define MAX_DRIFT 2e-3

static int64_t offered;
static int kept;
static int64_t entries_ticks[CLOCK_ANCHORS_MAX];
static int64_t exits_ticks[CLOCK_ANCHORS_MAX];

/*
 * The early collectives tell most, since the offset is measured at the end. Ever fewer of the later
 * ones are kept.
 */
void clock_anchors_offer(int64_t entry_ticks, int64_t exit_ticks)
{
    offered++;
    if ((offered <= CLOCK_ANCHORS_DENSE || !(offered & (offered - 1))) &&
        kept < CLOCK_ANCHORS_MAX) {
        entries_ticks[kept] = entry_ticks;
        exits_ticks[kept++] = exit_ticks;
    }
}

/*
 * Each of the first collectives has a slot, and later ones eight for each doubling of their number.
 */
struct spool_clock_anchor *clock_anchors_reserve(void)
{
    enum { DENSE_BITS = 5, KEPT_BITS = 3 };
    int64_t slot = spool->anchors_offered++;
    if (slot >> DENSE_BITS) {
        int bits = 63 - __builtin_clzll((uint64_t)slot);
        int dropped = bits - KEPT_BITS;
        if (slot >> dropped << dropped != slot)
            return NULL;
        slot = (1 << DENSE_BITS) + ((bits - DENSE_BITS - 1) << KEPT_BITS) + (slot >> dropped);
    }
    if (!spool->clock_anchors) {
        void *made = spool_allocate_published(
            SPOOL_CLOCK_ANCHORS * sizeof(struct spool_clock_anchor), 0, CHUNK_REFERENCED);
        if (!made)
            return NULL;
        spool->clock_anchors = spool_offset(made);
    }
    if (slot >= SPOOL_CLOCK_ANCHORS)
        return NULL;
    struct spool_clock_anchor *anchors = spool_at(spool->clock_anchors);
    return &anchors[slot];
}

struct clock_anchors clock_anchors_on(const struct clock_map *map)
{
    struct clock_anchors anchors = {.count = kept};
    for (int i = 0; i < kept; i++) {
        anchors.calls[i].entry_ns = clock_map_apply(map, entries_ticks[i]);
        anchors.calls[i].exit_ns = clock_map_apply(map, exits_ticks[i]);
    }
    return anchors;
}

void clock_anchors_correct(struct clock_map *map, const struct clock_anchors *reference)
{
    struct clock_anchors own = clock_anchors_on(map);
    /* With drift d, a time t that lies `age` before the origin becomes t - d * age. */
    double lowest = -MAX_DRIFT;
    double highest = MAX_DRIFT;
    for (int i = 0; i < own.count && own.count == reference->count; i++) {
        double age_ns = (double)(map->ns - own.calls[i].exit_ns);
        double most =
            (double)(own.calls[i].exit_ns - reference->calls[i].entry_ns + map->error_ns) / age_ns;
        double least =
            (double)(own.calls[i].entry_ns - reference->calls[i].exit_ns - map->error_ns) / age_ns;
        if (age_ns > 0 && most < highest)
            highest = most;
        if (age_ns > 0 && least > lowest)
            lowest = least;
    }
    if (lowest > highest || (lowest <= 0 && highest >= 0))
        return;
    /* Where only one side is bounded, the least correction that restores the order is taken. */
    double drift = (lowest + highest) / 2;
    if (lowest == -MAX_DRIFT)
        drift = highest;
    else if (highest == MAX_DRIFT)
        drift = lowest;
    map->ns_per_tick *= 1 + drift;
    map->drift_ppb = (int64_t)(drift * 1e9);
}
