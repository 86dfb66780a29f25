#include "lib/record/memory_lines.h"

#include "common/file.h"
#include "common/scoped_lock.h"
#include "lib/process/headroom.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_LINES = 8192,
    MOST_LAYERS = 4096,
    FIRST_POINT_NS = 10000000,
    SMALLEST_GROWTH = 64 << 10
};
/* Allocations that come faster than this share a reading; those of several pages, a little sooner.
 */
enum { READING_NS = 500000, HUGE_READING_NS = 50000, HUGE_BYTES = 4 << 20 };
/* An allocation explains growth for this long, and for the time that it takes to fill slowly. */
enum { EXPECTED_NS = 20000000, FILLING_NS_PER_BYTE = 10 };

enum { IS_LARGE = 1 };

_Atomic uint8_t memory_lines_filter[1 << MEMORY_FILTER_BITS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_on, is_frozen;
static struct ledger {
    struct map lines;  /* offsets, by origin */
    struct map blocks; /* by address: its size in KiB, above its line's offset and IS_LARGE */
    int64_t totals[MEMORY_MEASURES], highest[MEMORY_MEASURES];

    struct layer {
        uint32_t line;
        int64_t bytes;
    } layers[MOST_LAYERS]; /* the latest growth is last */
    size_t layer_count;
    int64_t private_bytes, read_ticks, looked_ticks, faults;
    bool has_changed;    /* at the last reading */
    int64_t spare_bytes; /* freed, but resident; if negative, allocated, but not yet resident */
    struct expected {    /* the latest huge block */
        const void *block;
        uint32_t line;
        int64_t bytes, spare_bytes, until_ticks; /* growth that is its line's, or is spare */
    } expected;

    size_t point_count;
    int64_t point_ticks, point_start_ticks;
} ledger;

/* Past the limit, further lines are one without a place. */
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
    *line = (struct spool_memory_line){origin.node, origin.site};
    spool_publish(line, CHUNK_MEMORY_LINE);
    return spool_offset(line);
}

/* A new peak changes no line: each notes what it had then, before it next changes. */
static void change(uint32_t line, enum memory_measure measure, int64_t bytes)
{
    struct spool_holding *held = &((struct spool_memory_line *)spool_at(line))->held[measure];
    if (held->peak != spool->memory_peaks[measure])
        *held = (struct spool_holding){held->bytes, held->bytes, spool->memory_peaks[measure]};
    held->bytes += bytes;
    if ((ledger.totals[measure] += bytes) > ledger.highest[measure]) {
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
    line->first_ticks = line->growths++ ? line->first_ticks : line->last_ticks;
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
    uint32_t offset = bytes > 0 ? line_of(origin) : 0;
    if (!offset)
        return;
    grow(offset, MEMORY_RESIDENT, bytes);
    if (ledger.layer_count && ledger.layers[ledger.layer_count - 1].line == offset) {
        ledger.layers[ledger.layer_count - 1].bytes += bytes;
        return;
    }
    if (ledger.layer_count == MOST_LAYERS)
        memcpy(ledger.layers, ledger.layers + (ledger.layer_count /= 2), sizeof ledger.layers / 2);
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
        ledger.layer_count -= !(layer->bytes -= taken);
    }
}

static void explain_growth(struct origin running, int64_t bytes)
{
    struct expected *expected = &ledger.expected;
    ledger.spare_bytes += take(&bytes, -ledger.spare_bytes);
    if (ledger.read_ticks < expected->until_ticks) {
        int64_t own_bytes = take(&bytes, take(&expected->bytes, bytes));
        change(expected->line, MEMORY_RESIDENT, own_bytes);
        ledger.spare_bytes += take(&bytes, take(&expected->spare_bytes, bytes));
    }
    add_layer(running, bytes);
}

/* When the points run out, neighbours merge and later ones cover twice the time. */
static void add_point(int64_t bytes)
{
    struct spool_memory_point *points = spool_at(spool->memory_curve);
    if (!ledger.point_count || ledger.read_ticks - ledger.point_start_ticks >= ledger.point_ticks) {
        if (ledger.point_count == SPOOL_MEMORY_POINTS) {
            ledger.point_count /= 2;
            for (size_t i = 0; i < ledger.point_count; i++)
                points[i] = (struct spool_memory_point){
                    points[2 * i + 1].ticks, MAX(points[2 * i].bytes, points[2 * i + 1].bytes)};
            memset(points + ledger.point_count, 0, ledger.point_count * sizeof *points);
            ledger.point_ticks =
                (ledger.read_ticks - spool->first.ticks) / (int64_t)ledger.point_count;
        }
        ledger.point_count++;
        ledger.point_start_ticks = ledger.read_ticks;
    }
    struct spool_memory_point *point = &points[ledger.point_count - 1];
    *point = (struct spool_memory_point){ledger.read_ticks, MAX(point->bytes, bytes)};
}

/* Pages of files, such as libraries and the spool, are in the curve but belong to no line. */
static void read_resident(struct origin running)
{
    char text[128], *rest;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    bool is_read =
        file_read_text("/proc/self/statm", text, sizeof text) && (rest = strchr(text, ' '));
    pthread_setcancelstate(cancellation, NULL);
    ledger.looked_ticks = ledger.read_ticks = clock_ticks();
    if (!is_read)
        return;
    int64_t resident_bytes = strtoll(rest, &rest, 10) * getpagesize(),
            private_bytes = resident_bytes - strtoll(rest, NULL, 10) * getpagesize(),
            grown_bytes = private_bytes - ledger.private_bytes;
    add_point(spool->resident_bytes = resident_bytes);
    ledger.has_changed = llabs(grown_bytes) >= SMALLEST_GROWTH;
    if (ledger.has_changed && ledger.private_bytes && !is_frozen) {
        if (grown_bytes > 0)
            explain_growth(running, grown_bytes);
        else
            shrink(-grown_bytes - take(&ledger.spare_bytes, -grown_bytes));
    }
    if (ledger.has_changed)
        ledger.private_bytes = private_bytes;
}

void memory_lines_start(void)
{
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    void *curve =
        !spool || spool->memory_curve
            ? NULL
            : spool_allocate_published(SPOOL_MEMORY_POINTS * sizeof(struct spool_memory_point), 0,
                                       CHUNK_REFERENCED);
    if (!curve)
        return;
    spool->memory_curve = spool_offset(curve);
    if (spool_is_owner()) {
        struct memory_cgroup cgroup = headroom_cgroup();
        spool->memory_kills_at_start = cgroup.kills;
        spool->memory_limit_bytes =
            MIN(cgroup.limit_bytes, sysconf(_SC_PHYS_PAGES) * getpagesize());
    }
    ledger.point_ticks = clock_ticks_in(FIRST_POINT_NS);
    read_resident((struct origin){0});
    is_on = true;
}

void memory_lines_freeze(void)
{
    memory_lines_read((struct origin){0}, 0);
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
    ledger.expected = (struct expected){0};
    is_on = false;
}

void memory_lines_read(struct origin running, int64_t stale_ns)
{
    if (!is_on || recorder_has_stopped() ||
        clock_ticks() - ledger.read_ticks < clock_ticks_in(stale_ns))
        return;
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    read_resident(running);
}

/* Without a page fault nothing has grown, and that is much cheaper to learn. */
static void read_after_faults(struct origin running)
{
    int64_t now_ticks = clock_ticks();
    struct rusage usage;
    if (now_ticks - ledger.looked_ticks >=
            clock_ticks_in(ledger.expected.bytes ? HUGE_READING_NS : READING_NS) &&
        getrusage(RUSAGE_THREAD, &usage) == 0) {
        if (usage.ru_minflt != ledger.faults || ledger.has_changed)
            read_resident(running);
        ledger.faults = usage.ru_minflt;
        ledger.looked_ticks = now_ticks;
    }
}

/* A huge block may never be filled, so beyond the spare memory it counts as it becomes resident. */
static void add_large_block(uint32_t line, const void *block, int64_t bytes)
{
    int64_t at_once = bytes < HUGE_BYTES ? bytes : MAX(MIN(bytes, ledger.spare_bytes), 0);
    ledger.spare_bytes -= at_once;
    change(line, MEMORY_RESIDENT, at_once);
    if (bytes >= HUGE_BYTES)
        ledger.expected = (struct expected){
            block, line, bytes - at_once, at_once,
            clock_ticks() + clock_ticks_in(EXPECTED_NS + FILLING_NS_PER_BYTE * bytes)};
}

static void remove_large_block(uint32_t line, const void *block, int64_t bytes)
{
    int64_t unseen_bytes = block == ledger.expected.block ? take(&ledger.expected.bytes, bytes) : 0;
    ledger.expected.spare_bytes += unseen_bytes;
    ledger.spare_bytes += let_go(line, bytes - unseen_bytes);
}

/* A count that has reached its limit stays there. */
static void count_block(const void *block, int step)
{
    _Atomic uint8_t *count = memory_lines_count_at(block);
    if (*count != UINT8_MAX)
        atomic_store_explicit(count, (uint8_t)(*count + step), memory_order_relaxed);
}

static void release(const void *block)
{
    uint64_t held = map_get(&ledger.blocks, (uintptr_t)block);
    if (!held)
        return;
    uint32_t line = (uint32_t)held & ~(uint32_t)IS_LARGE;
    int64_t bytes = (int64_t)(held >> 32 << 10);
    change(line, MEMORY_ALLOCATED, -bytes);
    if (held & IS_LARGE)
        remove_large_block(line, block, bytes);
    map_remove(&ledger.blocks, (uintptr_t)block);
    count_block(block, -1);
}

void memory_lines_expect(struct origin origin)
{
    if (!is_on || is_frozen)
        return;
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    read_after_faults(origin);
}

void memory_lines_hold(struct origin origin, const void *block, int64_t bytes, bool is_large)
{
    if (!is_on || is_frozen)
        return;
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    /* A library that we do not see may have freed the last block at this address. */
    release(block);
    uint64_t line = line_of(origin), kibibytes = (uint64_t)MIN(bytes >> 10, UINT32_MAX);
    if (!line || !map_put(&ledger.blocks, (uintptr_t)block, kibibytes << 32 | line | is_large))
        return;
    count_block(block, 1);
    grow((uint32_t)line, MEMORY_ALLOCATED, (int64_t)kibibytes << 10);
    if (is_large)
        add_large_block((uint32_t)line, block, (int64_t)kibibytes << 10);
}

void memory_lines_release(const void *block)
{
    if (!is_on || is_frozen || guard.in_recorder)
        return;
    GUARD_SCOPE();
    SCOPED_LOCK(&lock);
    release(block);
}
