#include "sources/cuda/cupti_clock.h"

#include "sources/cuda/cupti_library.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_TIMES = 5, READINGS = 3 };

#define START_AND_END(record) offsetof(struct record, start_ns), offsetof(struct record, end_ns)

/* These are the kinds that Kineto enables. Each list of offsets ends at a 0. */
static const struct layout {
    int kind;
    size_t offsets[MOST_TIMES + 1];
} layouts[] = {
    {ACTIVITY_KERNEL,
     {START_AND_END(cupti_kernel), offsetof(struct cupti_kernel, completed_ns),
      offsetof(struct cupti_kernel, queued_ns), offsetof(struct cupti_kernel, submitted_ns)}},
    {ACTIVITY_COPY, {START_AND_END(cupti_copy)}},
    {ACTIVITY_SET, {START_AND_END(cupti_copy)}},
    {ACTIVITY_PEER_COPY, {START_AND_END(cupti_copy)}},
    {ACTIVITY_DRIVER_CALL, {START_AND_END(cupti_interval)}},
    {ACTIVITY_RUNTIME_CALL, {START_AND_END(cupti_interval)}},
    {ACTIVITY_SYNCHRONIZATION, {START_AND_END(cupti_interval)}},
    {ACTIVITY_OVERHEAD, {START_AND_END(cupti_overhead)}},
    {ACTIVITY_EVENT, {offsetof(struct cupti_event, reached_ns)}},
    {ACTIVITY_EXTERNAL_CORRELATION, {0}},
};

/* CUPTI's clock and the profiler's at one moment. */
struct reading {
    uint64_t ns;
    uint64_t ticks;
};

static cupti_clock *_Atomic their_clock;
static cupti_buffer_return *_Atomic their_reader;
static struct reading first;

/* The closest of a few attempts counts, since the thread may be interrupted within one. */
static struct reading read_clocks(cupti_clock *clock)
{
    struct reading best = {0};
    uint64_t least_ticks = UINT64_MAX;
    for (int i = 0; i < READINGS; i++) {
        uint64_t ns = 0;
        uint64_t before_ticks = clock();
        cupti.GetTimestamp(&ns);
        uint64_t taken_ticks = clock() - before_ticks;
        if (taken_ticks < least_ticks) {
            least_ticks = taken_ticks;
            best = (struct reading){.ns = ns, .ticks = before_ticks + taken_ticks / 2};
        }
    }
    return best;
}

cupti_clock *cupti_clock_set(cupti_clock *clock)
{
    if (clock)
        first = read_clocks(clock);
    return atomic_exchange(&their_clock, clock);
}

static const struct layout *layout_of(int kind)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].kind == kind)
            return &layouts[i];
    return NULL;
}

bool cupti_clock_knows_kind(int kind)
{
    return layout_of(kind);
}

/* A time of 0 is unknown, and stays so. */
static void convert_time(uint8_t *field, const struct reading *now)
{
    uint64_t time;
    memcpy(&time, field, sizeof time);
    if (!time || now->ns == first.ns)
        return;
    double ticks_per_ns =
        (double)(int64_t)(now->ticks - first.ticks) / (double)(int64_t)(now->ns - first.ns);
    time = now->ticks + (uint64_t)(int64_t)((double)(int64_t)(time - now->ns) * ticks_per_ns);
    memcpy(field, &time, sizeof time);
}

/* An older CUPTI's record may end before a field, as an event's does before CUDA 12.8. */
static void convert_record(uint8_t *record, size_t size_bytes, const struct reading *now)
{
    int kind;
    memcpy(&kind, record, sizeof kind);
    const struct layout *layout = layout_of(kind);
    for (size_t i = 0; layout && layout->offsets[i]; i++)
        if (layout->offsets[i] + sizeof(uint64_t) <= size_bytes)
            convert_time(record + layout->offsets[i], now);
}

static void convert_buffer(uint8_t *buffer, size_t used_bytes, const struct reading *now)
{
    const uint32_t *next = NULL;
    bool has_next = cupti.ActivityGetNextRecord(buffer, used_bytes, &next) == CUPTI_IS_WELL;
    while (has_next) {
        size_t start = (size_t)((const uint8_t *)next - buffer);
        has_next = cupti.ActivityGetNextRecord(buffer, used_bytes, &next) == CUPTI_IS_WELL;
        size_t end = used_bytes;
        if (has_next)
            end = (size_t)((const uint8_t *)next - buffer);
        convert_record(buffer + start, end - start, now);
    }
}

static void read_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                        size_t used_bytes)
{
    cupti_clock *clock = their_clock;
    if (clock && buffer && used_bytes) {
        struct reading now = read_clocks(clock);
        convert_buffer(buffer, used_bytes, &now);
    }
    cupti_buffer_return *reader = their_reader;
    reader(context, stream, buffer, size_bytes, used_bytes);
}

cupti_buffer_return *cupti_clock_wrap_reader(cupti_buffer_return *reader)
{
    if (!reader)
        return NULL;
    their_reader = reader;
    return read_buffer;
}
