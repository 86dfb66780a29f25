#include "sources/cuda/nccl_operations.h"

#include "common/scoped_lock.h"
#include "lib/communication/communicators.h"
#include "lib/communication/requests.h"
#include "lib/job/clock_anchors.h"
#include "lib/record/async_tracks.h"
#include "lib/record/functions.h"
#include "lib/record/subscriptions.h"
#include "sources/cuda/api_calls.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    MOST_IN_FLIGHT = 1 << 14,
    /* NCCL does not say how many channels a message has, so it has ended once they stay stopped. */
    QUIET_NS = 20000000,
    DRIFT_PARTS = 20000, /* the device's clock may lose one in so many */
};

/* Longer names come first, since a kernel's name is searched for each. */
static const struct operation_row {
    const char *nccl_name, *name;
    enum operation_kind kind;
} operation_rows[] = {
    {"AllReduce", "all_reduce", OPERATION_ALL_TO_ALL},
    {"AllGather", "all_gather", OPERATION_ALL_TO_ALL},
    {"ReduceScatter", "reduce_scatter", OPERATION_ALL_TO_ALL},
    {"AlltoAll", "all_to_all", OPERATION_ALL_TO_ALL},
    {"Broadcast", "broadcast", OPERATION_ONE_TO_ALL},
    {"Scatter", "scatter", OPERATION_ONE_TO_ALL},
    {"Reduce", "reduce", OPERATION_ALL_TO_ONE},
    {"Gather", "gather", OPERATION_ALL_TO_ONE},
    {"SendRecv", "send_recv"},
    {"Send", "send", OPERATION_SEND},
    {"Recv", "recv", OPERATION_POST_RECEIVE},
    {"", "collective", OPERATION_ALL_TO_ALL},
};

struct nccl_communicator {
    struct communicator group;
    int device;
    uint64_t first, last; /* of its operations in flight, or 0 */
    int64_t skipped, start_ticks;
    /* The least lead of CLOCK_MONOTONIC over the device's clock, since news always comes late. */
    int64_t lead_ns, lead_at_ns;
    struct nccl_communicator *next;
};

static struct operation {
    uint64_t number, next; /* the first is 0 while the slot is free */
    struct nccl_communicator *communicator;
    struct async_event event; /* with the time of its issue, until its channels tell better */
    struct spool_collective collective;
    struct spool_clock_anchor *anchor;
    int channels, started, stopped;
    uint64_t start_ns, end_ns;
    int64_t heard_ns;
} * ring;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct nccl_communicator *communicators;
static struct map functions; /* a transfer's, and above it the call's */
static struct track *track;
static uint64_t issued;
static atomic_bool is_plugged_in, has_stopped;

#define LOCKED \
    GUARD_SCOPE(); \
    SCOPED_LOCK(&lock)

static const struct operation_row *row_of(const char *name)
{
    const struct operation_row *row = operation_rows;
    while (!strstr(name ? name : "", row->nccl_name))
        row++;
    return row;
}

/* The collector finds a transfer's call by the first word of its name. */
static uint64_t intern(const struct operation_row *row, const char *manner, int ranks)
{
    char name[128];
    TEXT_SET(name, "nccl:%s", row->name);
    uint64_t call = functions_intern(FUNCTION_COMM, name, "", 0, "");
    TEXT_ADD(name, " %s", manner);
    return call << 32 | functions_intern(FUNCTION_TRANSFER, name, "", ranks, "");
}

uint32_t nccl_operations_name_kernel(const char *kernel)
{
    if (is_plugged_in)
        return functions_intern(FUNCTION_TRANSFER, kernel, "", 0, "");
    if (!(spool->shortfalls & SHORTFALL_NCCL_BY_KERNELS) && spool->rank <= 0)
        text_say("%s, so only its kernels are timed, and they are not matched across ranks",
                 secure_getenv("NCCL_PROFILER_PLUGIN")
                     ? "NCCL_PROFILER_PLUGIN gives NCCL another plugin"
                     : "this NCCL is older than 2.27");
    spool_note(SHORTFALL_NCCL_BY_KERNELS);
    return (uint32_t)intern(row_of(kernel), "kernel", 0);
}

static uint64_t functions_of(const struct operation_row *row, const struct nccl_issue *issue,
                             int ranks)
{
    uint64_t key = hash_text(hash_text(hash_add((uintptr_t)row, (uint64_t)ranks), issue->algorithm),
                             issue->protocol),
             known = map_get(&functions, key);
    if (!known) {
        char manner[64] = "direct";
        if (issue->algorithm && issue->protocol)
            TEXT_SET(manner, "%s/%s", issue->algorithm, issue->protocol);
        map_put(&functions, key, known = intern(row, manner, ranks));
    }
    return known;
}

static struct operation *operation_at(uint64_t number)
{
    struct operation *operation = ring && number ? &ring[number % MOST_IN_FLIGHT] : NULL;
    return operation && operation->number == number ? operation : NULL;
}

static bool has_ended(const struct operation *operation, int64_t now_ns)
{
    if (operation->channels && operation->stopped >= operation->channels)
        return true;
    if (operation->started)
        return !operation->channels && operation->stopped == operation->started &&
               now_ns - operation->heard_ns >= QUIET_NS;
    /* One that runs no kernel, as on a communicator of one rank, shows by its successor. */
    const struct operation *next = operation_at(operation->next);
    return operation->communicator->group.size == 1 ||
           (next && next->channels && next->stopped >= next->channels &&
            now_ns - next->heard_ns >= QUIET_NS);
}

static void publish(const struct operation *operation)
{
    const struct async_event *event = &operation->event;
    struct subscription_record record = {TOPIC_COMMUNICATION,
                                         operation->collective.function,
                                         .within_call = true,
                                         event->start_ticks,
                                         event->end_ticks,
                                         .envelope = event->envelope,
                                         .device = (uint32_t)(operation->communicator->device + 1),
                                         .correlation = event->correlation,
                                         .communicator =
                                             communicators_name_of(event->envelope.communicator)};
    if (record.envelope.kind == OPERATION_POST_RECEIVE)
        record.envelope.kind = OPERATION_RECEIVE;
    subscriptions_publish(track, &record);
}

static void record_first(struct nccl_communicator *communicator)
{
    struct operation *operation = operation_at(communicator->first);
    struct async_event *event = &operation->event;
    if (operation->started) {
        struct clock_pair now = clock_read_pair();
        struct clock_map to_ticks = {now.ns - communicator->lead_ns, now.ticks,
                                     1 / clock_pairs_ns_per_tick(spool->first, now)};
        event->start_ticks = clock_map_apply(&to_ticks, (int64_t)operation->start_ns);
        event->end_ticks = operation->stopped < operation->started
                               ? now.ticks
                               : clock_map_apply(&to_ticks, (int64_t)operation->end_ns);
    }
    /* Their order in time is what matches them across ranks. */
    if (event->start_ticks <= communicator->start_ticks)
        event->start_ticks = communicator->start_ticks + 1;
    communicator->start_ticks = event->start_ticks;
    async_track_add(track, event);
    if (operation->anchor && operation->stopped)
        *operation->anchor = (struct spool_clock_anchor){event->start_ticks, event->end_ticks};
    if (subscriptions_want(TOPIC_COMMUNICATION))
        publish(operation);
    communicator->first = operation->next;
    communicator->last = operation->next ? communicator->last : 0;
    operation->number = 0;
}

/* Also keeps the oldest one that is left in the spool, in case the job hangs in it. */
static void record_ended(void)
{
    int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    const struct operation *oldest = NULL;
    for (struct nccl_communicator *each = communicators; each; each = each->next) {
        while (each->first && has_ended(operation_at(each->first), now_ns))
            record_first(each);
        const struct operation *first = operation_at(each->first);
        if (first && (!oldest || first->number < oldest->number))
            oldest = first;
    }
    struct spool_track *shared = track->shared;
    shared->pending = oldest ? oldest->collective.function : 0;
    if (!oldest)
        return;
    const struct envelope *envelope = &oldest->event.envelope;
    bool is_message = operation_is(envelope->kind, TRAIT_POINT_TO_POINT);
    shared->waits[0] =
        (struct spool_wait){is_message ? envelope->kind : OPERATION_BARRIER, envelope->communicator,
                            is_message ? envelope->peer : PEER_NONE, envelope->tag};
    if (!is_message)
        spool->collective = oldest->collective;
}

struct nccl_communicator *nccl_operations_open(const char *name, uint64_t hash, int size, int rank,
                                               int device)
{
    LOCKED;
    if (has_stopped || !recorder_start())
        return NULL;
    ring = ring ? ring : calloc(MOST_IN_FLIGHT, sizeof *ring);
    if (!track && (track = async_track_open(NCCL_TRACK_NAME)))
        track->shared->device = (uint32_t)(device < 0 ? 0 : device) + 1;
    struct nccl_communicator *made = ring && track ? malloc(sizeof *made) : NULL;
    if (!made)
        return NULL;
    *made = (struct nccl_communicator){{.rank = rank, .size = size}, device, .next = communicators};
    char shown[128];
    if (name && name[0])
        TEXT_SET(shown, NCCL_COMMUNICATOR_PREFIX "%s", name);
    else
        TEXT_SET(shown, NCCL_COMMUNICATOR_PREFIX "%" PRIx64, hash);
    communicators_add(HANDLE_BACK_END, (uintptr_t)made, &made->group, &hash, shown);
    is_plugged_in = true;
    return communicators = made;
}

void nccl_operations_close(struct nccl_communicator *communicator)
{
    LOCKED;
    if (has_stopped)
        return;
    while (communicator->first)
        record_first(communicator);
    struct nccl_communicator **link = &communicators;
    while (*link != communicator)
        link = &(*link)->next;
    *link = communicator->next;
    communicators_forget(HANDLE_BACK_END, (uintptr_t)communicator, &communicator->group);
    free(communicator);
    record_ended();
}

/* Its bytes are those that this rank gives, and its peer is a rank within the communicator. */
static struct envelope envelope_of(const struct operation_row *row, const struct nccl_issue *issue,
                                   const struct communicator *group)
{
    bool gives_to_each = strstr(row->nccl_name, "Scatter") || strstr(row->nccl_name, "toAll");
    return (struct envelope){row->kind, group->number,
                             row->kind == OPERATION_ALL_TO_ALL ? PEER_NONE : issue->peer,
                             operation_is(row->kind, TRAIT_POINT_TO_POINT) ? 0 : TAG_NONE,
                             issue->bytes * (gives_to_each ? group->size : 1)};
}

uint64_t nccl_operations_issue(struct nccl_communicator *communicator,
                               const struct nccl_issue *issue)
{
    struct origin origin = has_stopped ? (struct origin){0} : api_calls_origin();
    LOCKED;
    if (has_stopped)
        return 0;
    const struct communicator *group = &communicator->group;
    const struct operation_row *row = row_of(issue->name);
    struct envelope envelope = envelope_of(row, issue, group);
    bool is_collective = operation_is(row->kind, TRAIT_COLLECTIVE);
    struct spool_communicator *stored = group->record ? spool_at(group->record) : NULL;
    int64_t sequence = is_collective && stored ? ++stored->collectives : 0,
            now_ticks = clock_ticks();
    struct spool_clock_anchor *anchor =
        spool->ends_apart && group->size == spool->ranks && row->kind == OPERATION_ALL_TO_ALL
            ? clock_anchors_reserve()
            : NULL;
    if (!origin.node) {
        communicator->skipped += is_collective;
        if (!is_collective)
            spool_note(SHORTFALL_ORDER_LOST);
        return 0;
    }
    struct operation *operation = &ring[++issued % MOST_IN_FLIGHT];
    if (operation->number)
        record_first(operation->communicator);
    uint64_t known = functions_of(row, issue, group->size);
    *operation =
        (struct operation){issued,
                           0,
                           communicator,
                           {(uint32_t)known, origin, now_ticks, now_ticks, envelope,
                            requests_next_number(), communicator->skipped},
                           {(uint32_t)(known >> 32), group->number, sequence, envelope.bytes},
                           anchor,
                           issue->channels};
    communicator->skipped = 0;
    *(communicator->last ? &operation_at(communicator->last)->next : &communicator->first) = issued;
    communicator->last = issued;
    record_ended();
    return issued;
}

void nccl_operations_note_channel(uint64_t number, bool has_stopped_now, uint64_t device_ns)
{
    int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC), lead_ns = now_ns - (int64_t)device_ns;
    LOCKED;
    struct operation *operation = has_stopped ? NULL : operation_at(number);
    if (!operation)
        return;
    struct nccl_communicator *communicator = operation->communicator;
    int64_t most_ns = communicator->lead_ns + (now_ns - communicator->lead_at_ns) / DRIFT_PARTS;
    communicator->lead_ns = communicator->lead_at_ns && most_ns < lead_ns ? most_ns : lead_ns;
    communicator->lead_at_ns = operation->heard_ns = now_ns;
    if (has_stopped_now) {
        operation->stopped++;
        operation->end_ns = device_ns > operation->end_ns ? device_ns : operation->end_ns;
        record_ended();
    } else if (!operation->started++ || device_ns < operation->start_ns) {
        operation->start_ns = device_ns;
    }
}

void nccl_operations_flush(bool for_good)
{
    if (!is_plugged_in)
        return;
    LOCKED;
    if (has_stopped)
        return;
    record_ended();
    for (struct nccl_communicator *each = communicators; each && for_good; each = each->next)
        while (each->first)
            record_first(each);
    has_stopped = for_good;
}

void nccl_operations_leave_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    has_stopped = is_plugged_in;
}
