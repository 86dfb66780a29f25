#include "sources/memory/memory_lines.h"

#include "common/file.h"
#include "common/scoped_lock.h"
#include "lib/process/headroom.h"
#include "lib/record/episode.h"
#include "sources/memory/thread_growth.h"
#include "sources/memory/unfilled_blocks.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_LINES = 8192,
    MOST_LAYERS = 4096,
    FIRST_POINT_NS = 10000000,
    SMALLEST_GROWTH = 64 << 10
};
/* Allocations that come faster than this share a reading. */
enum { READING_NS = 500000 };
/* Readings around the freeing of huge blocks have this gap on average, and come in such bursts. */
enum { FREEING_NS = 1000000, FREEING_BURST_NS = 16 * FREEING_NS };
/* A size that has not changed for so long is steady. */
enum { STEADY_NS = 100000000 };
/* A block of this size counts only as it becomes resident. */
enum { HUGE_BYTES = 4 << 20 };

enum { IS_LARGE = 1 };

_Atomic uint8_t memory_lines_filter[1 << MEMORY_FILTER_BITS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_on;
static atomic_bool is_frozen;
static struct ledger {
    struct map lines;  /* offsets, by origin */
    struct map blocks; /* by address: its size in KiB, above its line's offset and IS_LARGE */
    int64_t totals[MEMORY_MEASURES];
    int64_t highest[MEMORY_MEASURES];

    struct layer {
        uint32_t line;
        int64_t bytes;
    } layers[MOST_LAYERS]; /* the latest growth is last */
    size_t layer_count;
    int64_t private_bytes;
    int64_t read_ticks;
    int64_t looked_ticks;
    int64_t faults;
    int64_t changed_ticks;
    int64_t freeing_due_ticks;
    bool has_changed;        /* at the last reading */
    int64_t spare_bytes;     /* freed, but resident; if negative, allocated, but not yet resident */
    int64_t unscanned_bytes; /* growth that may yet prove to be a huge block's */
    int64_t
        unplaced_bytes; /* growth that is no huge block's, and that no line has been given yet */

    size_t point_count;
    int64_t point_ticks;
    int64_t point_start_ticks;
} ledger;

/* Past the limit, all further lines share one row, which has no place. */
static uint32_t line_of(struct origin origin)
{
    uint64_t key = (uint64_t)origin.node << 32 | origin.site;
    uint32_t offset = (uint32_t)map_get(&ledger.lines, key);
    if (offset)
        return offset;
    if (ledger.lines.count >= MOST_LINES && key)
        return line_of((struct origin){0});
    struct spool_memory_line *line = spool_allocate(sizeof *line, 0);
    if (!line || !map_put(&ledger.lines, key, spool_offset(line)))
        return 0;
    *line = (struct spool_memory_line){.node = origin.node, .site = origin.site};
    spool_publish(line, CHUNK_MEMORY_LINE);
    return spool_offset(line);
}

/* A new peak changes no line's row. Before a row next changes, it notes what it had at the peak. */
static void change(uint32_t line, enum memory_measure measure, int64_t bytes)
{
    struct spool_holding *held = &((struct spool_memory_line *)spool_at(line))->held[measure];
    if (held->peak != spool->memory_peaks[measure])
        *held = (struct spool_holding){held->bytes, held->bytes, spool->memory_peaks[measure]};
    held->bytes += bytes;
    ledger.totals[measure] += bytes;
    if (ledger.totals[measure] > ledger.highest[measure]) {
        ledger.highest[measure] = ledger.totals[measure];
        spool->memory_peaks[measure]++;
    }
}

/* A block is one growth, however slowly it then becomes resident. */
static void grow(uint32_t offset, enum memory_measure measure, int64_t bytes)
{
    struct spool_memory_line *line = spool_at(offset);
    if (!offset || bytes <= 0)
        return;
    change(offset, measure, bytes);
    line->last_ticks = clock_ticks();
    if (!line->growths)
        line->first_ticks = line->last_ticks;
    line->growths++;
}

/* Takes up to `most` from `bytes`. */
static int64_t take(int64_t *bytes, int64_t most)
{
    int64_t taken = MAX(MIN(*bytes, most), 0);
    *bytes -= taken;
    return taken;
}

static void add_layer(struct origin origin, int64_t bytes)
{
    if (bytes <= 0)
        return;
    uint32_t offset = line_of(origin);
    if (!offset)
        return;
    grow(offset, MEMORY_RESIDENT, bytes);
    if (ledger.layer_count && ledger.layers[ledger.layer_count - 1].line == offset) {
        ledger.layers[ledger.layer_count - 1].bytes += bytes;
        return;
    }
    if (ledger.layer_count == MOST_LAYERS) {
        /* The older half is forgotten. */
        ledger.layer_count /= 2;
        memcpy(ledger.layers, ledger.layers + ledger.layer_count, sizeof ledger.layers / 2);
    }
    ledger.layers[ledger.layer_count++] = (struct layer){offset, bytes};
}

static int64_t let_go(uint32_t offset, int64_t bytes)
{
    const struct spool_memory_line *line = spool_at(offset);
    bytes = MIN(bytes, line->held[MEMORY_RESIDENT].bytes);
    change(offset, MEMORY_RESIDENT, -bytes);
    return bytes;
}

static void shrink(int64_t bytes)
{
    while (bytes > 0 && ledger.layer_count) {
        struct layer *layer = &ledger.layers[ledger.layer_count - 1];
        int64_t taken = take(&bytes, layer->bytes);
        let_go(layer->line, taken);
        layer->bytes -= taken;
        if (!layer->bytes)
            ledger.layer_count--;
    }
}

/* A block that was inherited from the parent has no line here. */
static void fill_block(uint32_t line, int64_t bytes)
{
    if (!line)
        line = line_of((struct origin){0});
    if (line)
        change(line, MEMORY_RESIDENT, bytes);
}

struct resident_size {
    int64_t bytes; /* 0 if it cannot be read */
    int64_t private_bytes;
};

static struct resident_size read_size(void)
{
    char text[128];
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    file_read_text("/proc/self/statm", text, sizeof text);
    pthread_setcancelstate(cancellation, NULL);
    char *rest = strchr(text, ' ');
    if (!rest)
        return (struct resident_size){0};
    int64_t bytes = strtoll(rest, &rest, 10) * getpagesize();
    int64_t shared_bytes = strtoll(rest, NULL, 10) * getpagesize();
    return (struct resident_size){.bytes = bytes, .private_bytes = bytes - shared_bytes};
}

/* Returns what the huge blocks have gained. */
static int64_t fill_blocks(int64_t grown_bytes, const void *freed)
{
    int64_t gained_bytes = unfilled_blocks_scan(freed);
    if (!gained_bytes)
        return 0;
    /* Spare memory may have been unmapped meanwhile, which hides as much growth. */
    int64_t most_bytes = grown_bytes + ledger.unscanned_bytes + MAX(ledger.spare_bytes, 0);
    /* Another thread may have gone on filling since the size was read. */
    if (gained_bytes > most_bytes)
        most_bytes += MAX(read_size().private_bytes - ledger.private_bytes, 0);
    return unfilled_blocks_settle(MAX(most_bytes, 0), fill_block);
}

/* The bytes have left the process, or have gone to a new block. */
static void take_back(int64_t bytes)
{
    bytes -= take(&ledger.spare_bytes, bytes);
    bytes -= take(&ledger.unscanned_bytes, bytes);
    bytes -= take(&ledger.unplaced_bytes, bytes);
    shrink(bytes);
}

/* `freed` is a block that is about to be freed, or NULL. */
static void account_for(int64_t grown_bytes, const void *freed)
{
    if (grown_bytes)
        unfilled_blocks_expire();
    int64_t filled_bytes = fill_blocks(grown_bytes, freed);
    if (grown_bytes > 0)
        ledger.unscanned_bytes += grown_bytes;
    else
        take_back(-grown_bytes);
    spool->released_bytes += MAX(-grown_bytes, 0);
    /* A scan may be ahead of the reading, so what is missing counts as not yet resident. */
    filled_bytes -= take(&ledger.unscanned_bytes, filled_bytes);
    ledger.spare_bytes -= filled_bytes;
    ledger.spare_bytes += take(&ledger.unscanned_bytes, -ledger.spare_bytes);
    if (!unfilled_blocks_are_stale()) {
        ledger.unplaced_bytes += ledger.unscanned_bytes;
        ledger.unscanned_bytes = 0;
    }
}

/* Returns NULL until the process has had a child. */
static int64_t *family_points(void)
{
    if (!spool->with_children_curve && spool->with_children_bytes) {
        void *curve =
            spool_allocate_published(SPOOL_MEMORY_POINTS * sizeof(int64_t), 0, CHUNK_REFERENCED);
        if (curve)
            spool->with_children_curve = spool_offset(curve);
    }
    if (!spool->with_children_curve)
        return NULL;
    return spool_at(spool->with_children_curve);
}

/* When the points run out, neighbours merge and later ones cover twice the time. */
static void merge_points(struct spool_memory_point *points, int64_t *family_bytes)
{
    size_t half = SPOOL_MEMORY_POINTS / 2;
    for (size_t i = 0; i < half; i++) {
        points[i] = (struct spool_memory_point){points[2 * i + 1].ticks,
                                                MAX(points[2 * i].bytes, points[2 * i + 1].bytes)};
        if (family_bytes)
            family_bytes[i] = MAX(family_bytes[2 * i], family_bytes[2 * i + 1]);
    }
    memset(points + half, 0, half * sizeof *points);
    if (family_bytes)
        memset(family_bytes + half, 0, half * sizeof *family_bytes);
    ledger.point_count = half;
    ledger.point_ticks = (ledger.read_ticks - spool->first.ticks) / (int64_t)half;
}

static void add_point(int64_t bytes)
{
    struct spool_memory_point *points = spool_at(spool->memory_curve);
    int64_t *family_bytes = family_points();
    if (!ledger.point_count || ledger.read_ticks - ledger.point_start_ticks >= ledger.point_ticks) {
        if (ledger.point_count == SPOOL_MEMORY_POINTS)
            merge_points(points, family_bytes);
        ledger.point_count++;
        ledger.point_start_ticks = ledger.read_ticks;
    }
    size_t last = ledger.point_count - 1;
    points[last] = (struct spool_memory_point){ledger.read_ticks, MAX(points[last].bytes, bytes)};
    if (family_bytes)
        family_bytes[last] = MAX(family_bytes[last], spool->with_children_bytes);
}

/* Pages of files, such as libraries and the spool, are in the curve but belong to no line. */
static void read_resident(const void *freed)
{
    struct resident_size size = read_size();
    ledger.looked_ticks = ledger.read_ticks = clock_ticks();
    if (!size.bytes)
        return;
    spool->resident_bytes = size.bytes;
    add_point(size.bytes);
    /* The kernel's own peak may be from before the episode. */
    if (episode_is_used && size.bytes > spool->peak_memory_bytes)
        spool->peak_memory_bytes = size.bytes;
    bool is_first = !ledger.private_bytes;
    int64_t grown_bytes = size.private_bytes - ledger.private_bytes;
    ledger.has_changed = llabs(grown_bytes) >= SMALLEST_GROWTH;
    if (ledger.has_changed) {
        ledger.private_bytes = size.private_bytes;
        ledger.changed_ticks = ledger.read_ticks;
    }
    if (!is_first && !is_frozen)
        account_for(ledger.has_changed ? grown_bytes : 0, freed);
}

static void place_growth(struct origin running)
{
    if (!ledger.unplaced_bytes)
        return;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    thread_growth_share_out(ledger.unplaced_bytes, running, add_layer);
    pthread_setcancelstate(cancellation, NULL);
    ledger.unplaced_bytes = 0;
}

static void read_limit(void)
{
    struct memory_cgroup cgroup = headroom_cgroup();
    spool->memory_kills_at_start = cgroup.kills;
    spool->memory_limit_bytes = MIN(cgroup.limit_bytes, sysconf(_SC_PHYS_PAGES) * getpagesize());
}

void memory_lines_start(void)
{
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    if (!spool)
        return;
    /* A launcher's child, as under torchrun, becomes an owner only when it joins its job. */
    if (spool_is_owner() && !spool->memory_limit_bytes)
        read_limit();
    if (spool->memory_curve)
        return;
    void *curve = spool_allocate_published(SPOOL_MEMORY_POINTS * sizeof(struct spool_memory_point),
                                           0, CHUNK_REFERENCED);
    if (!curve)
        return;
    spool->memory_curve = spool_offset(curve);
    ledger.point_ticks = clock_ticks_in(FIRST_POINT_NS);
    if (episode_is_used)
        is_frozen = false;
    read_resident(NULL);
    is_on = true;
}

void memory_lines_freeze(void)
{
    if (is_on && !recorder_has_stopped()) {
        GUARD_SCOPE();
        SCOPED_LOCK(&lock);
        unfilled_blocks_hurry();
        read_resident(NULL);
        place_growth((struct origin){0});
    }
    is_frozen = true;
}

/* Another thread may have been changing the maps, so they are left where they lie. */
void memory_lines_leave_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (ledger.blocks.count)
        memset(memory_lines_filter, 0, sizeof memory_lines_filter);
    ledger.lines = ledger.blocks = (struct map){0};
    memset(ledger.totals, 0, sizeof ledger.totals);
    memset(ledger.highest, 0, sizeof ledger.highest);
    ledger.layer_count = ledger.point_count = 0;
    ledger.private_bytes = ledger.spare_bytes = 0;
    ledger.unscanned_bytes = ledger.unplaced_bytes = 0;
    thread_growth_leave_parent();
    unfilled_blocks_leave_parent();
    is_on = false;
}

void memory_lines_read(struct origin running, int64_t stale_ns)
{
    if (!is_on || recorder_has_stopped() ||
        clock_ticks() - ledger.read_ticks < clock_ticks_in(stale_ns))
        return;
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    read_resident(NULL);
    place_growth(running);
}

void memory_lines_note_run(int thread_id)
{
    if (!is_on || is_frozen)
        return;
    SCOPED_LOCK(&lock);
    thread_growth_note_run(thread_id);
}

void memory_lines_note_line(int thread_id, struct origin origin, bool is_running)
{
    if (!is_on || is_frozen)
        return;
    SCOPED_LOCK(&lock);
    thread_growth_note_line(thread_id, origin, is_running);
}

void memory_lines_note_allocating(struct origin origin)
{
    if (!is_on || is_frozen)
        return;
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    thread_growth_note_allocating(origin);
}

/* Without a page fault nothing has grown, and that is much cheaper to learn. */
static void read_after_faults(void)
{
    int64_t now_ticks = clock_ticks();
    struct rusage usage;
    if (now_ticks - ledger.looked_ticks < clock_ticks_in(READING_NS) ||
        getrusage(RUSAGE_THREAD, &usage) != 0)
        return;
    if (usage.ru_minflt != ledger.faults || ledger.has_changed)
        read_resident(NULL);
    ledger.faults = usage.ru_minflt;
    ledger.looked_ticks = now_ticks;
}

/*
 * If a block gets new pages although there is spare memory, small allocations have taken that
 * memory, with no page fault to show for it.
 */
static void add_huge_block(uint32_t line, const void *block, int64_t bytes)
{
    int64_t resident_bytes = unfilled_blocks_add(block, bytes, line);
    take_back(resident_bytes);
    change(line, MEMORY_RESIDENT, resident_bytes);
    int64_t fresh_bytes = bytes - resident_bytes;
    if (fresh_bytes <= ledger.spare_bytes)
        ledger.spare_bytes -= thread_growth_explain_reuse(fresh_bytes, add_layer);
    thread_growth_note_block(fresh_bytes);
}

static void add_large_block(uint32_t line, const void *block, int64_t bytes)
{
    if (bytes >= HUGE_BYTES) {
        add_huge_block(line, block, bytes);
        return;
    }
    thread_growth_note_block(bytes);
    ledger.spare_bytes -= bytes;
    change(line, MEMORY_RESIDENT, bytes);
}

/*
 * The size is read before a huge block is freed, to learn how far it was filled, and afterwards,
 * so that its fall hides no other growth.
 */
static bool reads_around_freeing(const void *block)
{
    int64_t now_ticks = clock_ticks();
    bool is_steady = now_ticks - ledger.changed_ticks > clock_ticks_in(STEADY_NS);
    if (now_ticks < ledger.freeing_due_ticks || (is_steady && !unfilled_blocks_has(block)))
        return false;
    ledger.freeing_due_ticks =
        MAX(ledger.freeing_due_ticks, now_ticks - clock_ticks_in(FREEING_BURST_NS)) +
        clock_ticks_in(FREEING_NS);
    return true;
}

/* Returns whether the size should be read again once the allocator has the block. */
static bool remove_large_block(uint32_t line, const void *block, int64_t bytes)
{
    bool reads = bytes >= HUGE_BYTES && reads_around_freeing(block);
    if (reads)
        read_resident(block);
    if (bytes >= HUGE_BYTES)
        bytes = unfilled_blocks_remove(block, bytes);
    ledger.spare_bytes += let_go(line, bytes);
    return reads;
}

/* A count that has reached its limit stays there. */
static void count_block(const void *block, int step)
{
    _Atomic uint8_t *count = memory_lines_count_at(block);
    if (*count != UINT8_MAX)
        atomic_store_explicit(count, (uint8_t)(*count + step), memory_order_relaxed);
}

static bool release(const void *block)
{
    uint64_t held = map_get(&ledger.blocks, (uintptr_t)block);
    if (!held)
        return false;
    uint32_t line = (uint32_t)held & ~(uint32_t)IS_LARGE;
    int64_t bytes = (int64_t)(held >> 32 << 10);
    change(line, MEMORY_ALLOCATED, -bytes);
    map_remove(&ledger.blocks, (uintptr_t)block);
    count_block(block, -1);
    return (held & IS_LARGE) && remove_large_block(line, block, bytes);
}

void memory_lines_expect(void)
{
    if (!is_on || is_frozen)
        return;
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    read_after_faults();
}

void memory_lines_hold(struct origin origin, const void *block, int64_t bytes, bool is_large)
{
    if (!is_on || is_frozen)
        return;
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    /* A library that we do not see may have freed the last block at this address. */
    release(block);
    uint64_t line = line_of(origin);
    uint64_t kibibytes = (uint64_t)MIN(bytes >> 10, UINT32_MAX);
    if (!line || !map_put(&ledger.blocks, (uintptr_t)block, kibibytes << 32 | line | is_large))
        return;
    count_block(block, 1);
    grow((uint32_t)line, MEMORY_ALLOCATED, (int64_t)kibibytes << 10);
    if (is_large)
        add_large_block((uint32_t)line, block, (int64_t)kibibytes << 10);
}

bool memory_lines_release(const void *block)
{
    if (!is_on || is_frozen || guard.in_recorder)
        return false;
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    return release(block);
}

void memory_lines_note_freed(void)
{
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    read_resident(NULL);
}
