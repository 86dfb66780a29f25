#include "sources/sampler/time_series.h"

#include "common/hash.h"
#include "common/map.h"
#include "lib/process/clock.h"
#include "lib/process/core_times.h"
#include "lib/spool/spool.h"

enum {
    MOST_SERIES = 1000,
    READING_PERIOD_NS = 250000000,
    MOST_COUNTED_NODES = 48,
    FEWEST_CALLS = 16, /* for a node to recur */
    DEEPEST_WALK = 256,
};

static struct map offsets; /* by thread, line and measure */
static struct queue_reading {
    int thread_id;
    int64_t at_ticks;
    int64_t queued_ns;
} queue;
static struct counted_node {
    uint32_t node;
    int64_t calls; /* at the last reading */
} counted[MOST_COUNTED_NODES];
static int counted_count;
static uint32_t latest_node;

void time_series_start(void)
{
    map_free(&offsets);
    queue = (struct queue_reading){0};
    counted_count = 0;
    latest_node = 0;
}

static struct spool_time_series *find_series(uint32_t place, uint32_t track, uint32_t measure)
{
    uint64_t key = hash_add(hash_add(0, (uint64_t)place << 32 | track), measure);
    uint64_t offset = map_get(&offsets, key);
    if (offset)
        return spool_at((uint32_t)offset);
    /* Once lines have filled the room, they are placed in time by their rows of samples alone. */
    if (place && offsets.count >= MOST_SERIES)
        return NULL;
    struct spool_time_series *series =
        spool_allocate_published(sizeof *series, 0, CHUNK_TIME_SERIES);
    if (!series || !map_put(&offsets, key, spool_offset(series)))
        return NULL;
    series->place = place;
    series->track = track;
    series->measure = measure;
    time_cells_start(&series->cells, clock_ticks_in(1000000000));
    return series;
}

static void add(struct spool_time_series *series, int64_t from_ticks, int64_t to_ticks,
                int64_t amount)
{
    if (series)
        time_cells_add(&series->cells, from_ticks - spool->first.ticks,
                       to_ticks - spool->first.ticks, (double)amount);
}

void time_series_charge_line(const struct spool_line_sample *row, enum sample_state state,
                             int64_t end_ticks, int64_t ticks)
{
    add(find_series(row->place, row->track, state), end_ticks - ticks, end_ticks, ticks);
}

void time_series_note_probe(int thread_id, int64_t at_ticks, int64_t probe_ticks)
{
    if (thread_id != spool->job_thread_id || !spool_is_owner())
        return;
    add(find_series(0, 0, MACHINE_PROBES), at_ticks, at_ticks, 1);
    add(find_series(0, 0, MACHINE_PROBING), at_ticks, at_ticks, probe_ticks);
}

void time_series_note_node(int thread_id, uint32_t node)
{
    if (thread_id == spool->job_thread_id)
        latest_node = node;
}

/* A root has no parent, and a folded node has a small mark in place of one. */
static bool is_node(uint32_t offset)
{
    return offset >= sizeof *spool;
}

static uint32_t outermost_recurring(uint32_t offset)
{
    uint32_t outermost = 0;
    for (int depth = 0; is_node(offset) && depth < DEEPEST_WALK; depth++) {
        const struct spool_node *node = spool_at(offset);
        if (is_node(node->parent) && node->calls >= FEWEST_CALLS)
            outermost = offset;
        offset = node->parent;
    }
    return outermost;
}

static void count_calls(int64_t from_ticks, int64_t to_ticks)
{
    uint32_t recurring = outermost_recurring(latest_node);
    for (int i = 0; i < counted_count; i++) {
        int64_t calls = ((const struct spool_node *)spool_at(counted[i].node))->calls;
        if (calls > counted[i].calls)
            add(find_series(0, counted[i].node, SPOOL_SERIES_OF_CALLS), from_ticks, to_ticks,
                1000 * (calls - counted[i].calls));
        counted[i].calls = calls;
        if (counted[i].node == recurring)
            recurring = 0;
    }
    if (recurring && counted_count < MOST_COUNTED_NODES) {
        const struct spool_node *node = spool_at(recurring);
        counted[counted_count++] = (struct counted_node){.node = recurring, .calls = node->calls};
    }
}

void time_series_watch(int64_t now_ticks)
{
    if (!spool_is_owner() || now_ticks - queue.at_ticks < clock_ticks_in(READING_PERIOD_NS))
        return;
    struct queue_reading now = {.thread_id = spool->job_thread_id, .at_ticks = now_ticks};
    now.queued_ns = core_times_queued_ns(spool->pid, now.thread_id);
    if (now.thread_id == queue.thread_id && queue.queued_ns >= 0 && now.queued_ns > queue.queued_ns)
        add(find_series(0, 0, MACHINE_QUEUED), queue.at_ticks, now_ticks,
            clock_ticks_in(now.queued_ns - queue.queued_ns));
    count_calls(queue.at_ticks, now_ticks);
    queue = now;
}
