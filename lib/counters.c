#include "lib/counters.h"

#include "lib/clock.h"
#include "lib/papi_source.h"
#include "lib/settings.h"

#include <errno.h>

/* At 2 us a read, reading costs at most 1%. */
enum { READ_INTERVAL_NS = 200000 };

static struct event_list events;
static int64_t interval_ticks;
static bool forked;

void counters_start(void)
{
    if (forked)
        return;
    papi_source_choose(&events, &settings);
    interval_ticks = clock_ticks_in(READ_INTERVAL_NS);
    for (int i = 0; i < events.count; i++)
        TEXT_SET(spool->counter_names[i], "%s", events.names[i]);
    TEXT_SET(spool->counters_note, "%s", events.note);
    spool->flops_counter = events.flops;
    spool->counter_count = (uint32_t)events.count;
}

void counters_leave_parent(void)
{
    forked = true;
    events.count = 0;
}

void counters_open_lane(struct lane *lane)
{
    memset(lane->counter_values, 0, sizeof lane->counter_values);
    bool counting = events.count && lane->shared->role == LANE_OF_THREAD &&
                    papi_source_start(&events, &lane->event_set);
    lane->counters_due_ticks = counting ? clock_ticks() + interval_ticks : INT64_MAX;
}

void counters_close_lane(struct lane *lane)
{
    if (lane->counters_due_ticks == INT64_MAX)
        return;
    counters_charge(lane, spool_at(lane->top->node));
    papi_source_stop(lane->event_set);
    lane->counters_due_ticks = INT64_MAX;
}

void counters_charge(struct lane *lane, struct spool_node *node)
{
    int saved_errno = errno;
    int64_t start_ticks = clock_ticks();
    if (!node->counts) {
        void *counts = spool_allocate_published((size_t)events.count * sizeof(int64_t),
                                                lane->number, CHUNK_REFERENCED);
        node->counts = counts ? spool_offset(counts) : 0;
    }
    long long values[SPOOL_MAX_COUNTERS];
    if (node->counts && papi_source_read(lane->event_set, values)) {
        int64_t *counts = spool_at(node->counts);
        for (int i = 0; i < events.count; i++) {
            counts[i] += values[i] - lane->counter_values[i];
            lane->counter_values[i] = values[i];
        }
    }
    int64_t end_ticks = clock_ticks();
    lane->counters_due_ticks = end_ticks + interval_ticks;
    spool->upkeep_ticks += end_ticks - start_ticks;
    errno = saved_errno;
}

void counters_skip(struct lane *lane)
{
    int saved_errno = errno;
    if (lane->counters_due_ticks != INT64_MAX)
        papi_source_read(lane->event_set, lane->counter_values);
    errno = saved_errno;
}
