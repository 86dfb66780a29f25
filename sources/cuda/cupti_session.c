#include "sources/cuda/cupti_session.h"

#include "lib/process/own_thread.h"
#include "lib/record/names/functions.h"
#include "sources/cuda/activity.h"
#include "sources/cuda/api_calls.h"
#include "sources/cuda/cupti_buffers.h"
#include "sources/cuda/cupti_handover.h"
#include "sources/cuda/cupti_library.h"
#include "sources/cuda/nccl_operations.h"

#include <pthread.h>

/* CUPTI itself returns only full buffers, which would be late for monitors and for a kill. */
enum { FLUSH_PERIOD_NS = 100000000, LOCK_TIMEOUT_S = 2 };

/* ACTIVITY_KERNEL is the concurrent kind: the plain one would run kernels one after another. */
static const int kinds[] = {ACTIVITY_KERNEL, ACTIVITY_COPY, ACTIVITY_SET, ACTIVITY_PEER_COPY};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *subscriber;
static atomic_bool is_running;
static atomic_bool has_started;

/* A flush may be stuck in a driver that hangs, which must not keep the program from ending. */
static bool take_lock(void)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += LOCK_TIMEOUT_S;
    return pthread_mutex_timedlock(&lock, &limit) == 0;
}

static void read_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                        size_t used_bytes)
{
    activity_read_buffer(context, stream, buffer, size_bytes, used_bytes);
    cupti_buffers_release(buffer, size_bytes, used_bytes);
}

static void flush(bool ends_ranges)
{
    GUARD_SCOPE();
    if (!is_running || !take_lock())
        return;
    if (is_running) {
        cupti.ActivityFlushAll(0);
        activity_publish_ranges(ends_ranges);
    }
    pthread_mutex_unlock(&lock);
}

void cupti_session_flush(void)
{
    flush(true);
}

static bool flush_often(void);
static struct own_thread flusher = {.work = flush_often};

static bool flush_often(void)
{
    while (is_running &&
           own_thread_sleep_until(&flusher, clock_system_ns(CLOCK_MONOTONIC) + FLUSH_PERIOD_NS)) {
        flush(false);
        cupti_buffers_end_period();
        nccl_operations_flush(false);
    }
    return is_running;
}

/*
 * cuptiFinalize is never called: before CUDA 12.6 it crashed programs that use graphs. The flush
 * comes after the last record, since a later profiler would be handed any buffer that we had left.
 */
static void detach(void)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        cupti.ActivityDisable(kinds[i]);
    cupti.ActivityFlushAll(FLUSH_UNFINISHED_TOO);
    cupti.Unsubscribe(subscriber);
}

static bool stop(void)
{
    GUARD_SCOPE();
    if (!atomic_exchange(&is_running, false))
        return false;
    if (take_lock()) {
        detach();
        /* This counts what was dropped after the last buffer. */
        read_buffer(NULL, 0, NULL, 0, 0);
        activity_publish_ranges(true);
        pthread_mutex_unlock(&lock);
    } else {
        spool_note(SHORTFALL_GPU_UNSEEN);
        text_say("CUPTI does not answer, so the last of the GPU's work is not recorded");
    }
    activity_stop();
    if (spool->lost_device_records)
        text_say("%lld records of GPU work were lost: CUPTI dropped them, or it had not ended",
                 (long long)spool->lost_device_records);
    return true;
}

void cupti_session_stop(void)
{
    stop();
}

static void note_unseen(const char *why, const char *detail)
{
    spool_note(SHORTFALL_GPU_UNSEEN);
    if (spool->rank <= 0)
        text_say("%s%s, so GPU work is not recorded", why, detail);
}

static void give_up(void)
{
    if (!stop())
        return;
    spool_note(SHORTFALL_GPU_UNSEEN);
    text_say("the program's own profiler takes CUPTI, so GPU work is not recorded from here on");
}

static int attach(void)
{
    /* The buffers of threads that have gone idle would otherwise be out of a flush's reach. */
    cupti.ActivitySetAttribute(ATTRIBUTE_PER_THREAD_BUFFERS, &(size_t){1}, &(uint8_t){false});
    int result = cupti.ActivityRegisterCallbacks(cupti_buffers_request, read_buffer);
    for (size_t i = 0; i < COUNT_OF(kinds) && result == CUPTI_IS_WELL; i++)
        result = cupti.ActivityEnable(kinds[i]);
    for (int domain = DOMAIN_DRIVER; domain <= DOMAIN_RUNTIME; domain++) {
        for (uint32_t id = 1; id < MOST_CALLBACK_IDS && result == CUPTI_IS_WELL; id++) {
            const char *name = NULL;
            if (cupti.GetCallbackName(domain, id, &name) == CUPTI_IS_WELL && name &&
                api_calls_choose(domain, id, name))
                cupti.EnableCallback(true, subscriber, domain, id);
        }
    }
    return result;
}

void cupti_session_start(void)
{
    GUARD_SCOPE();
    if (atomic_exchange(&has_started, true))
        return;
    int64_t start_ticks = clock_ticks();
    if (!cupti_library_open() || !api_calls_start()) {
        note_unseen(
            "CUPTI 12 or 13 was not found (pip install nvidia-cuda-cupti, or set CUDA_HOME)", "");
        return;
    }
    int result = cupti.Subscribe(&subscriber, api_calls_callback, NULL);
    if (result == CUPTI_IS_WELL) {
        result = attach();
        if (result != CUPTI_IS_WELL)
            detach();
    }
    if (result != CUPTI_IS_WELL) {
        const char *error = "an unknown error";
        cupti.GetResultString(result, &error);
        if (result == CUPTI_HAS_SUBSCRIBER)
            note_unseen("another profiler has CUPTI", "");
        else
            note_unseen("CUPTI finds no usable device, or refuses: ", error);
        return;
    }
    functions_intern(FUNCTION_DEVICE_WAIT, DEVICE_WORK_NAME, "", 0, "");
    is_running = true;
    cupti_handover_watch(give_up);
    /* This runs before CUDA's own handlers, which our destructor would come after. */
    atexit(cupti_session_stop);
    own_thread_start(&flusher);
    spool_add_overhead(start_ticks);
}

void cupti_session_leave_parent(void)
{
    if (!has_started)
        return;
    is_running = false;
    api_calls_leave_parent();
    activity_leave_parent();
}
