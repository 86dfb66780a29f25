/*
 * This is a double of libcupti, with the records of NVIDIA's headers. DOUBLE_DROPS=N drops every
 * Nth record, and DOUBLE_TAKEN makes it seem to have a subscriber.
 */
#include "double.h"
#include "records.h"

#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
enum { RECORDS_BETWEEN_WAKES = 1 << 14 };

/* A buffer that the tool has lent. Records enter it as their work is issued. */
struct buffer {
    struct buffer *next;
    uint8_t *bytes;
    size_t size;
    size_t used;
    size_t records;
    size_t most_records;
    uint64_t end_ns; /* of the work that ends last */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static bool wanted_calls[3][2048];
static bool wanted_kinds[CUPTI_ACTIVITY_KIND_COUNT];
static struct buffer *buffers;
static struct buffer **buffers_end = &buffers;
static struct buffer *filling;
static size_t seen;
static size_t drops_every;
static _Atomic size_t dropped;
static CUpti_TimestampCallbackFunc tool_clock;
uint64_t double_tool_ns; /* spent by the tool on buffers */

static size_t size_of(CUpti_ActivityKind kind)
{
    if (kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        return sizeof(copy_record);
    if (kind == CUPTI_ACTIVITY_KIND_MEMSET)
        return sizeof(set_record);
    return sizeof(kernel_record);
}

#define COMMON(work) \
    .kind = (work)->kind, .start = (work)->start_ns, .end = (work)->end_ns, \
    .streamId = (work)->stream, .correlationId = (work)->correlation

static void write_record(void *record, const struct work *work)
{
    if (work->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        *(copy_record *)record =
            (copy_record){COMMON(work), .bytes = work->bytes, .copyKind = work->direction,
                          .srcKind = work->from, .dstKind = work->to};
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        *(set_record *)record = (set_record){COMMON(work), .bytes = work->bytes, .value = 0x010101};
    else
        *(kernel_record *)record = (kernel_record){COMMON(work), .name = work->name, .gridX = 1};
}

/* A record's start is followed by its end. */
static uint64_t *times_of(uint8_t *record)
{
    _Static_assert(offsetof(kernel_record, start) == offsetof(copy_record, start), "copy");
    _Static_assert(offsetof(kernel_record, start) == offsetof(set_record, start), "set");
    return (uint64_t *)(record + offsetof(kernel_record, start));
}

/* cupti_activity.h, at CUpti_ActivityKernel: times that could not be collected are both 0. */
static void hand_back(struct buffer *buffer, uint64_t now_ns)
{
    for (size_t at = 0; at < buffer->used;) {
        uint64_t *times = times_of(buffer->bytes + at);
        if (times[1] > now_ns)
            times[0] = times[1] = 0;
        at += size_of(((CUpti_Activity *)(buffer->bytes + at))->kind);
    }
    uint64_t start_ns = double_now_ns();
    complete(NULL, 0, buffer->bytes, buffer->size, buffer->used);
    double_tool_ns += double_now_ns() - start_ns;
    if (buffer == filling)
        filling = NULL;
    free(buffer);
}

/*
 * cupti_activity.h, at cuptiActivityFlushAll: an unforced flush returns the buffers whose records
 * are all complete, full or not, and withholds the others. A forced one returns all. At
 * CUpti_BuffersCallbackCompleteFunc: CUPTI never uses a returned buffer again, so an unfinished
 * record is gone for good. The lock is held.
 */
static void flush(bool is_forced)
{
    uint64_t now_ns = double_now_ns();
    for (buffers_end = &buffers; *buffers_end;) {
        struct buffer *buffer = *buffers_end;
        if (is_forced || buffer->end_ns <= now_ns) {
            *buffers_end = buffer->next;
            hand_back(buffer, now_ns);
        } else {
            buffers_end = &buffer->next;
        }
    }
}

/*
 * cupti_activity.h, at CUpti_BuffersCallbackRequestFunc: a buffer takes at most maxNumRecords
 * unless that is 0, and the tool may decline. The lock is held.
 */
static bool make_room(size_t size)
{
    if (filling && filling->used + size <= filling->size &&
        (!filling->most_records || filling->records < filling->most_records))
        return true;
    filling = calloc(1, sizeof *filling);
    uint64_t start_ns = double_now_ns();
    request(&filling->bytes, &filling->size, &filling->most_records);
    double_tool_ns += double_now_ns() - start_ns;
    if (!filling->bytes) {
        free(filling);
        filling = NULL;
        return false;
    }
    *buffers_end = filling;
    buffers_end = &filling->next;
    return size <= filling->size;
}

static void add_record(const struct work *work)
{
    seen++;
    if ((drops_every && seen % drops_every == 0) || !make_room(size_of(work->kind))) {
        dropped++;
        return;
    }
    write_record(filling->bytes + filling->used, work);
    filling->used += size_of(work->kind);
    filling->records++;
    if (work->end_ns > filling->end_ns)
        filling->end_ns = work->end_ns;
    /* cupti_activity.h, at cuptiActivityFlushPeriod: a worker returns buffers now and then. */
    if (seen % RECORDS_BETWEEN_WAKES == 0)
        flush(false);
}

static void on_work(const struct work *work)
{
    pthread_mutex_lock(&lock);
    if (wanted_kinds[work->kind])
        add_record(work);
    pthread_mutex_unlock(&lock);
}

/*
 * cupti_activity.h, at this function: a clock has to come before any kind is enabled. After a late
 * one, PyTorch saw a device's times stay on CLOCK_REALTIME (its pull request 190346), as they do
 * here.
 */
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    tool_clock = clock;
    if (clock)
        return CUPTI_SUCCESS;
    return CUPTI_ERROR_INVALID_PARAMETER;
}

static void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, CUpti_ApiCallbackSite site,
                    uint32_t correlation)
{
    if (wanted_calls[domain][id])
        callback(NULL, domain, id,
                 &(CUpti_CallbackData){.callbackSite = site, .correlationId = correlation});
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc given, void *data)
{
    if (callback || getenv("DOUBLE_TAKEN"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    const char *drops = getenv("DOUBLE_DROPS");
    if (drops)
        drops_every = strtoul(drops, NULL, 10);
    else
        drops_every = 0;
    *handle = data;
    callback = given;
    double_tool = (struct tool){on_call, on_work};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
#define DRIVER(name) [CUPTI_DRIVER_TRACE_CBID_##name] = #name
    static const char *const names[2048] = {
        DRIVER(cuLaunchKernel),    DRIVER(cuGraphLaunch), DRIVER(cuMemcpyHtoD_v2),
        DRIVER(cuMemcpyDtoH_v2),   DRIVER(cuMemsetD8_v2), DRIVER(cuStreamSynchronize),
        DRIVER(cuCtxSynchronize),  DRIVER(cuInit),        DRIVER(cuStreamBeginCapture_v2),
        DRIVER(cuStreamEndCapture)};
    *name = NULL;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        *name = names[id];
    else if (id == RUNTIME_LAUNCH_ID)
        *name = RUNTIME_LAUNCH_NAME;
    if (*name)
        return CUPTI_SUCCESS;
    return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    uint8_t *next = buffer;
    if (*record)
        next = (uint8_t *)*record + size_of((*record)->kind);
    *record = (CUpti_Activity *)next;
    return next < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

#define SUCCEEDS(signature, ...) \
    CUptiResult signature \
    { \
        __VA_ARGS__; \
        return CUPTI_SUCCESS; \
    }
SUCCEEDS(cuptiUnsubscribe(CUpti_SubscriberHandle handle), (void)handle,
         memset(wanted_calls, 0, sizeof wanted_calls), callback = NULL)
SUCCEEDS(cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle,
                             CUpti_CallbackDomain domain, CUpti_CallbackId id),
         (void)handle, wanted_calls[domain][id] = on)
SUCCEEDS(cuptiGetResultString(CUptiResult result, const char **text), (void)result,
         *text = "refused")
SUCCEEDS(cuptiGetTimestamp(uint64_t *ns), *ns = tool_clock ? tool_clock() : double_now_ns())
SUCCEEDS(cuptiActivityEnable(CUpti_ActivityKind kind), wanted_kinds[kind] = true)
SUCCEEDS(cuptiActivityDisable(CUpti_ActivityKind kind), wanted_kinds[kind] = false)
/* NOLINTNEXTLINE(readability-non-const-parameter) */
SUCCEEDS(cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size, void *value),
         (void)attribute, (void)size, (void)value)
SUCCEEDS(cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc first,
                                        CUpti_BuffersCallbackCompleteFunc second),
         request = first, complete = second)
SUCCEEDS(cuptiActivityFlushAll(uint32_t flags), pthread_mutex_lock(&lock),
         flush(flags &CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), pthread_mutex_unlock(&lock))
SUCCEEDS(cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count),
         (void)context, (void)stream,
         *count = __atomic_exchange_n((size_t *)&dropped, 0, __ATOMIC_SEQ_CST))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
