#include "sources/cuda/activity.h"

#include "common/readable_name.h"
#include "lib/record/async_tracks.h"
#include "lib/record/names/functions.h"
#include "lib/record/pause.h"
#include "lib/record/subscriptions.h"
#include "sources/cuda/api_calls.h"
#include "sources/cuda/cupti_library.h"
#include "sources/cuda/nccl_operations.h"

#include <pthread.h>
#include <sys/param.h>

/* A device's further streams share one track. */
enum { MOST_STREAMS = 256, OTHER_STREAMS = -1, MOST_NAMES = 1 << 17 };
enum { READING_LIFE_NS = 10000000 };

struct stream {
    struct track *track;
    uint64_t end_ns; /* of its latest record, on CUPTI's clock */
    int64_t end_ticks;
    struct subscription_record range; /* that is under way, unless its function is 0 */
    uint16_t opening;
    bool has_grown;
};

/* What all kinds of record have. */
struct work {
    uint32_t function;
    uint32_t device;
    uint32_t stream;
    uint32_t correlation;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t bytes;
    const char *nccl_kernel; /* the symbol, if this is one of NCCL's kernels */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map streams;
static struct map kernels;
static struct map copies;
static bool has_stopped;

/* A value in `kernels` is a function, with this bit if the kernel is NCCL's. */
#define KERNEL_OF_NCCL (UINT64_C(1) << 32)

static COLD uint64_t intern_kernel(const char *symbol)
{
    char name[SPOOL_NAME_BYTES];
    readable_name(name, sizeof name, symbol ? symbol : "<unnamed kernel>");
    const char *shown = name;
    if (text_starts_with(name, "void "))
        shown += strlen("void ");
    /* The names begin with ncclKernel, ncclDevKernel, ncclSymDevKernel or ncclSymkDevKernel. */
    bool is_of_nccl = text_starts_with(shown, "nccl") && strstr(shown, "Kernel");
    uint64_t function =
        functions_intern(is_of_nccl ? FUNCTION_TRANSFER : FUNCTION_GPU_KERNEL, shown, "", 0, "");
    if (is_of_nccl)
        function |= KERNEL_OF_NCCL;
    if (kernels.count == MOST_NAMES)
        map_free(&kernels);
    map_put(&kernels, (uintptr_t)symbol, function);
    return function;
}

static uint32_t function_of_copy(const struct cupti_copy *copy)
{
    static const char *const directions[UINT8_MAX + 1] = {
        [COPY_TO_DEVICE] = "to device", [COPY_TO_ARRAY] = "to device",
        [COPY_TO_HOST] = "to host",     [COPY_FROM_ARRAY] = "to host",
        [COPY_ON_HOST] = "on host",     [COPY_BETWEEN_DEVICES] = "between devices"};
    bool is_set = copy->kind == ACTIVITY_SET;
    bool is_pageable = !is_set && (copy->from == MEMORY_PAGEABLE || copy->to == MEMORY_PAGEABLE);
    uint64_t key = is_set ? 1 : (uint64_t)copy->direction << 2 | (uint64_t)is_pageable << 1;
    if (!map_get(&copies, key)) {
        char name[48];
        const char *direction = directions[copy->direction];
        if (!direction)
            direction = "on device";
        TEXT_SET(name, "copy %s%s", direction, is_pageable ? PAGEABLE_SUFFIX : "");
        map_put(&copies, key,
                functions_intern(FUNCTION_GPU_COPY, is_set ? "memset" : name, "", 0, ""));
    }
    return (uint32_t)map_get(&copies, key);
}

static COLD struct stream *open_stream(uint32_t device, uint32_t number)
{
    char name[64];
    TEXT_SET(name, "GPU %u stream %u", device, number);
    if (streams.count >= MOST_STREAMS) {
        number = (uint32_t)OTHER_STREAMS;
        TEXT_SET(name, "GPU %u other streams", device);
    }
    struct stream *stream =
        map_find_or_make(&streams, (uint64_t)device << 32 | number, sizeof *stream);
    if (!stream || stream->track)
        return stream;
    stream->track = async_track_open(name);
    if (!stream->track)
        return NULL;
    stream->track->shared->device = device + 1;
    return stream;
}

static void end_range(struct stream *stream)
{
    if (stream->range.function)
        subscriptions_publish(stream->track, &stream->range);
    stream->range.function = 0;
}

static COLD void publish(struct stream *stream, const struct work *work,
                         const struct async_event *event, const struct issuer *issuer, bool is_copy)
{
    struct subscription_record record = {.topic = TOPIC_KERNELS,
                                         .function = work->function,
                                         .start_ticks = event->start_ticks,
                                         .end_ticks = event->end_ticks,
                                         .envelope = event->envelope,
                                         .kernel_type = is_copy ? KERNEL_GPU_COPY : KERNEL_GPU,
                                         .device = work->device + 1,
                                         .stream = work->stream + 1,
                                         .correlation = event->correlation};
    subscriptions_publish(stream->track, &record);
    if (stream->range.function != issuer->region || stream->opening != issuer->opening) {
        end_range(stream);
        stream->range = record;
        stream->range.topic = TOPIC_DEVICE_RANGES;
        stream->range.function = issuer->region;
        stream->opening = issuer->opening;
    }
    stream->range.end_ticks = event->end_ticks;
    stream->has_grown = true;
}

/* CUPTI's clock and ours at one moment. */
struct reading {
    uint64_t ns;
    int64_t ticks;
    double ticks_per_ns;
};

static int64_t ticks_at(const struct reading *now, uint64_t ns)
{
    return now->ticks + (int64_t)((double)(int64_t)(ns - now->ns) * now->ticks_per_ns);
}

/* Returns false if the work is lost. */
ALWAYS_INLINE bool add_work(const struct work *work, const struct reading *now, bool is_copy)
{
    struct stream *stream =
        (struct stream *)(uintptr_t)map_get(&streams, (uint64_t)work->device << 32 | work->stream);
    if (UNLIKELY(!stream || !stream->track)) {
        stream = open_stream(work->device, work->stream);
        if (!stream)
            return false;
    }
    /* A record that is flushed before its work has ended has no times. */
    if (!work->start_ns || work->end_ns < work->start_ns || !work->function)
        return false;
    struct issuer issuer;
    if (UNLIKELY(!api_calls_find(work->correlation, &issuer))) {
        issuer = (struct issuer){.correlation = work->correlation};
        if (!pause_is_on)
            issuer.origin.node = stream->track->shared->root;
    }
    struct async_event event = {.function = work->function,
                                .origin = issuer.origin,
                                .start_ticks = ticks_at(now, work->start_ns),
                                .end_ticks = ticks_at(now, work->end_ns),
                                .envelope = {.kind = OPERATION_DEVICE_WORK,
                                             .communicator = 0,
                                             .peer = PEER_NONE,
                                             .tag = TAG_NONE,
                                             .bytes = (int64_t)work->bytes},
                                .correlation = issuer.correlation};
    /* Two readings of the clocks differ a little, which must not make a stream's work overlap. */
    if (work->start_ns >= stream->end_ns && event.start_ticks < stream->end_ticks)
        event.start_ticks = stream->end_ticks;
    stream->end_ns = work->end_ns;
    stream->end_ticks = MAX(event.end_ticks, event.start_ticks);
    async_track_add(stream->track, &event);
    if (work->nccl_kernel) {
        struct nccl_run run = {.origin = issuer.origin,
                               .device = (int)work->device,
                               .start_ticks = event.start_ticks,
                               .end_ticks = stream->end_ticks};
        nccl_operations_note_kernel(work->nccl_kernel, &issuer, &run);
    }
    if (UNLIKELY(subscriptions_want(TOPIC_KERNELS | TOPIC_DEVICE_RANGES)) && issuer.origin.node)
        publish(stream, work, &event, &issuer, is_copy);
    return true;
}

static bool add_record(const uint32_t *record, const struct reading *now)
{
    if (*record == ACTIVITY_KERNEL) {
        const struct cupti_kernel *kernel = (const void *)record;
        uint64_t function = map_get(&kernels, (uintptr_t)kernel->name);
        if (!function)
            function = intern_kernel(kernel->name);
        struct work work = {.function = (uint32_t)function,
                            .device = kernel->device,
                            .stream = kernel->stream,
                            .correlation = kernel->correlation,
                            .start_ns = kernel->start_ns,
                            .end_ns = kernel->end_ns,
                            .nccl_kernel = function & KERNEL_OF_NCCL ? kernel->name : NULL};
        return add_work(&work, now, false);
    }
    const struct cupti_copy *copy = (const void *)record;
    if (*record != ACTIVITY_COPY && *record != ACTIVITY_SET && *record != ACTIVITY_PEER_COPY)
        return true;
    struct work work = {.function = function_of_copy(copy),
                        .device = copy->device,
                        .stream = copy->stream,
                        .correlation = copy->correlation,
                        .start_ns = copy->start_ns,
                        .end_ns = copy->end_ns,
                        .bytes = copy->bytes};
    if (*record == ACTIVITY_PEER_COPY)
        work.correlation = copy->peer_correlation;
    return add_work(&work, now, true);
}

/*
 * The closest of a few attempts counts, since the thread may be interrupted between two readings.
 */
static struct reading read_clocks(void)
{
    struct reading best = {0};
    int64_t least_ticks = INT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t ns = 0;
        int64_t before_ticks = clock_ticks();
        cupti.GetTimestamp(&ns);
        int64_t ticks = clock_ticks() - before_ticks;
        if (ticks < least_ticks) {
            least_ticks = ticks;
            best = (struct reading){.ns = ns, .ticks = before_ticks + ticks / 2};
        }
    }
    best.ticks_per_ns = 1 / clock_pairs_ns_per_tick(spool->first, clock_read_pair());
    return best;
}

static void add_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t used_bytes)
{
    int64_t start_ticks = clock_ticks();
    /* Buffers are small and come in bursts, for which one reading serves. */
    static struct reading now;
    if (!now.ns || (double)(start_ticks - now.ticks) > READING_LIFE_NS * now.ticks_per_ns)
        now = read_clocks();
    size_t lost = 0;
    cupti.ActivityGetNumDroppedRecords(context, stream, &lost);
    for (const uint32_t *record = NULL;
         used_bytes && cupti.ActivityGetNextRecord(buffer, used_bytes, &record) == CUPTI_IS_WELL;)
        lost += !add_record(record, &now);
    if (lost) {
        spool->lost_device_records += (int64_t)lost;
        spool_note(SHORTFALL_GPU_RECORDS_LOST);
    }
    spool_add_overhead(start_ticks);
}

void activity_read_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                          size_t used_bytes)
{
    (void)size_bytes;
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    if (!has_stopped)
        add_buffer(context, stream, buffer, used_bytes);
    pthread_mutex_unlock(&lock);
}

void activity_publish_ranges(bool all)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < streams.capacity && !has_stopped; i++) {
        struct stream *stream = (struct stream *)(uintptr_t)streams.entries[i].value;
        if (stream && (all || !stream->has_grown))
            end_range(stream);
        if (stream)
            stream->has_grown = false;
    }
    pthread_mutex_unlock(&lock);
}

void activity_stop(void)
{
    pthread_mutex_lock(&lock);
    has_stopped = true;
    pthread_mutex_unlock(&lock);
    api_calls_stop();
}

void activity_leave_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    has_stopped = true;
}
