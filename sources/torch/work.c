#include "sources/torch/work.h"

#include "common/scoped_lock.h"
#include "lib/job/clock_anchors.h"
#include "lib/record/async_tracks.h"
#include "lib/record/pause.h"

#include <pthread.h>

/* gloo runs collectives roughly in order, so a search for finished ones need not go further. */
enum { UNFINISHED_PASSED = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map by_work;
static struct work_list collectives = TAILQ_HEAD_INITIALIZER(collectives); /* oldest first */
static size_t collective_count;
static struct track *track;
static bool has_failure;

static int running;
static bool is_blocked;
static int64_t counted_ticks;

#define LOCKED \
    GUARD_SCOPE(); \
    SCOPED_LOCK(&lock)

static struct work_request *request_of(const void *work)
{
    return (struct work_request *)(uintptr_t)map_get(&by_work, (uintptr_t)work);
}

static bool is_message(const struct work_request *request)
{
    return operation_is(request->envelope.kind, TRAIT_POINT_TO_POINT);
}

/* This is called before `running` or `is_blocked` changes. It returns the time. */
static int64_t count_hidden_time(void)
{
    int64_t now_ticks = clock_ticks();
    if (running && !is_blocked && !pause_is_on)
        spool->hidden_ticks += now_ticks - counted_ticks;
    counted_ticks = now_ticks;
    return now_ticks;
}

void work_set_blocked(bool blocked)
{
    LOCKED;
    count_hidden_time();
    is_blocked = blocked;
}

/*
 * After a failure the stored collective stays as it is, since later collectives fail because of the
 * first failure.
 */
static void store_current_collective(const struct work_request *changed)
{
    if (has_failure)
        return;
    has_failure = changed->has_failed;
    const struct work_request *current = changed->has_failed ? changed : TAILQ_FIRST(&collectives);
    while (current && !current->has_failed && !current->unfinished && TAILQ_NEXT(current, link))
        current = TAILQ_NEXT(current, link);
    if (current)
        spool->collective = current->collective;
}

/* This is called once the request has been issued, and has run. */
static void conclude(struct work_request *request)
{
    if (!request->start_ticks)
        return;
    if (request->anchor && !request->has_failed)
        *request->anchor = (struct spool_clock_anchor){request->start_ticks, request->end_ticks};
    if (recorder_has_stopped())
        return;
    if (!track)
        track = async_track_open("gloo");
    if (track)
        async_track_add(track, &(struct async_event){.function = request->transfer,
                                                     .origin = request->origin,
                                                     .start_ticks = request->start_ticks,
                                                     .end_ticks = request->end_ticks});
}

static void remember(struct work_request *request, const void *work)
{
    if (request_of(work) != request && !(ARRAY_PUSH(request->works, work) &&
                                         map_put(&by_work, (uintptr_t)work, (uintptr_t)request)))
        spool_note(SHORTFALL_ORDER_LOST);
}

static void forget(struct work_request *request)
{
    FOR_EACH (work, request->works)
        if (request_of(*work) == request)
            map_remove(&by_work, (uintptr_t)*work);
}

/*
 * A Work's address is used again once it has been freed, for which a message need not be awaited.
 */
static void drop_message_at(const void *work)
{
    struct work_request *earlier = request_of(work);
    if (earlier && is_message(earlier) && earlier->is_issued) {
        forget(earlier);
        work_free(earlier);
    }
}

void work_add(struct work_request *request, const void *work)
{
    LOCKED;
    drop_message_at(work);
    remember(request, work);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `request_of` gives NULL */
    request->unfinished += request_of(work) == request;
}

void work_issued(struct work_request *request, const void *work)
{
    LOCKED;
    if (work) {
        drop_message_at(work);
        remember(request, work);
    }
    request->is_issued = true;
    if (!request->works.count) {
        work_free(request);
    } else if (!is_message(request)) {
        request->anchor = request->aligns_clocks ? clock_anchors_reserve() : NULL;
        TAILQ_INSERT_TAIL(&collectives, request, link);
        collective_count++;
        store_current_collective(request);
        if (!request->unfinished)
            conclude(request);
    }
}

void work_started(const void *work)
{
    LOCKED;
    struct work_request *request = request_of(work);
    if (!request || !request->unfinished)
        return;
    int64_t now_ticks = count_hidden_time();
    running++;
    if (!request->start_ticks)
        request->start_ticks = now_ticks;
}

void work_finished(const void *work, bool failed)
{
    LOCKED;
    struct work_request *request = request_of(work);
    if (!request || !request->unfinished)
        return;
    request->end_ticks = count_hidden_time();
    running--;
    request->has_failed |= failed;
    if (--request->unfinished || !request->is_issued)
        return;
    conclude(request);
    store_current_collective(request);
}

bool work_peek(const void *work, struct work_wait *wait)
{
    LOCKED;
    const struct work_request *request;
    if (work)
        request = request_of(work);
    else
        request = TAILQ_LAST(&collectives, work_list);
    if (!request || !request->is_issued)
        return false;
    *wait = (struct work_wait){.envelope = request->envelope, .function = request->function};
    return true;
}

bool work_is_running(void)
{
    LOCKED;
    return running || (collective_count && TAILQ_LAST(&collectives, work_list)->unfinished);
}

static void take(struct work_request *request, struct work_list *taken)
{
    forget(request);
    if (!is_message(request)) {
        TAILQ_REMOVE(&collectives, request, link);
        collective_count--;
    }
    TAILQ_INSERT_TAIL(taken, request, link);
}

void work_take(const void *work, struct work_list *taken)
{
    LOCKED;
    struct work_request *request = request_of(work);
    if (request && request->is_issued && !request->unfinished)
        take(request, taken);
}

void work_take_finished(int64_t before_ticks, struct work_list *taken)
{
    LOCKED;
    int passed = 0;
    for (struct work_request *next, *request = TAILQ_FIRST(&collectives);
         request && passed < UNFINISHED_PASSED; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->unfinished || request->end_ticks >= before_ticks)
            passed++;
        else
            take(request, taken);
    }
}

size_t work_count(void)
{
    LOCKED;
    return collective_count;
}

void work_free(struct work_request *request)
{
    GUARD_SCOPE();
    free(request->works.items);
    free(request);
}

/* Another thread may have been changing these, so they are left where they lie. */
void work_leave_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    by_work = (struct map){0};
    TAILQ_INIT(&collectives);
    track = NULL;
    collective_count = 0;
    running = 0;
    has_failure = is_blocked = false;
}
