#include "sources/sampler/time_series.h"

#include "common/hash.h"
#include "common/map.h"
#include "lib/process/clock.h"
#include "lib/process/core_times.h"
#include "lib/spool/spool.h"

enum { MOST_SERIES = 1000, QUEUE_PERIOD_NS = 250000000 };

static struct map offsets; /* by thread, line and measure */
static struct queue_reading {
    int thread_id;
    int64_t at_ticks;
    int64_t queued_ns;
} queue;

void time_series_start(void)
{
    map_free(&offsets);
    queue = (struct queue_reading){0};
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

void time_series_watch_queue(int64_t now_ticks)
{
    if (!spool_is_owner() || now_ticks - queue.at_ticks < clock_ticks_in(QUEUE_PERIOD_NS))
        return;
    struct queue_reading now = {.thread_id = spool->job_thread_id, .at_ticks = now_ticks};
    now.queued_ns = core_times_queued_ns(spool->pid, now.thread_id);
    if (now.thread_id == queue.thread_id && queue.queued_ns >= 0 && now.queued_ns > queue.queued_ns)
        add(find_series(0, 0, MACHINE_QUEUED), queue.at_ticks, now_ticks,
            clock_ticks_in(now.queued_ns - queue.queued_ns));
    queue = now;
}
