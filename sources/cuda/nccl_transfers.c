#include "sources/cuda/nccl_transfers.h"

#include "lib/communication/requests.h"
#include "lib/job/clock_anchors.h"
#include "lib/record/names/functions.h"
#include "lib/record/subscriptions.h"

#include <inttypes.h>
#include <sys/param.h>

/* Ranks are matched by the order of their events in time, which a trace keeps in nanoseconds. */
enum { ORDER_TICKS = 16 };

struct nccl_kind {
    const char *nccl_name;
    const char *name;
    enum operation_kind operation;
    bool gives_to_each; /* whether NCCL's count is that of one rank's share */
};

/* Longer names come first, since a kernel's name is searched for each. */
static const struct nccl_kind kinds[] = {
    {.nccl_name = "AllReduce", .name = "all_reduce", .operation = OPERATION_ALL_TO_ALL},
    /* NCCL runs a group of broadcasts from several roots under this name. */
    {.nccl_name = "AllGatherV", .name = "broadcast", .operation = OPERATION_ONE_TO_ALL},
    {.nccl_name = "AllGather", .name = "all_gather", .operation = OPERATION_ALL_TO_ALL},
    {.nccl_name = "ReduceScatter",
     .name = "reduce_scatter",
     .operation = OPERATION_ALL_TO_ALL,
     .gives_to_each = true},
    {.nccl_name = "AlltoAll",
     .name = "all_to_all",
     .operation = OPERATION_ALL_TO_ALL,
     .gives_to_each = true},
    {.nccl_name = "AllToAll",
     .name = "all_to_all",
     .operation = OPERATION_ALL_TO_ALL,
     .gives_to_each = true}, /* RCCL's spelling */
    {.nccl_name = "Broadcast", .name = "broadcast", .operation = OPERATION_ONE_TO_ALL},
    {.nccl_name = "Scatter",
     .name = "scatter",
     .operation = OPERATION_ONE_TO_ALL,
     .gives_to_each = true},
    {.nccl_name = "Reduce", .name = "reduce", .operation = OPERATION_ALL_TO_ONE},
    {.nccl_name = "Gather", .name = "gather", .operation = OPERATION_ALL_TO_ONE},
    {.nccl_name = "SendRecv", .name = "send_recv", .operation = OPERATION_SEND},
    {.nccl_name = "Send", .name = "send", .operation = OPERATION_SEND},
    {.nccl_name = "Recv", .name = "recv", .operation = OPERATION_POST_RECEIVE},
    {.nccl_name = "", .name = "collective", .operation = OPERATION_ALL_TO_ALL},
};

static struct map functions;   /* a transfer's, and above it the call's */
static struct map tracks;      /* by device */
static struct map memberships; /* how often each rank of each hash has been seen */
static struct track *pending_track;

/*
 * communicators_add would take two ranks in one process for two communicators. NCCL's hash is the
 * same for all ranks, so only a repeat of the same rank makes a new communicator.
 */
static uint64_t id_of(const struct nccl_identity *identity)
{
    uint64_t key = hash_add(identity->hash, (uint64_t)identity->rank);
    uint64_t occurrence = map_get(&memberships, key) + 1;
    map_put(&memberships, key, occurrence);
    return hash_add(hash_add(identity->hash, HANDLE_BACK_END), occurrence) >> 1;
}

void nccl_transfers_join(struct nccl_member *member, const struct nccl_identity *identity)
{
    char shown[128];
    if (identity->name && identity->name[0])
        TEXT_SET(shown, NCCL_COMMUNICATOR_PREFIX "%s", identity->name);
    else
        TEXT_SET(shown, NCCL_COMMUNICATOR_PREFIX "%" PRIx64, identity->hash);
    struct communicator *group = &member->group;
    *group = (struct communicator){.rank = identity->rank, .size = identity->size};
    communicators_add(HANDLE_BACK_END, (uintptr_t)member, group, NULL, shown);
    if (group->record) {
        struct spool_communicator *stored = spool_at(group->record);
        stored->id = group->id = id_of(identity);
    }
}

void nccl_transfers_leave(struct nccl_member *member)
{
    communicators_forget(HANDLE_BACK_END, (uintptr_t)member, &member->group);
}

const struct nccl_kind *nccl_transfers_kind_of(const char *name)
{
    const struct nccl_kind *kind = kinds;
    while (!strstr(name ? name : "", kind->nccl_name))
        kind++;
    return kind;
}

static bool is_message(const struct nccl_kind *kind)
{
    return operation_is(kind->operation, TRAIT_POINT_TO_POINT);
}

/* The analysis finds a transfer's call by the first word of its name. `protocol` may be NULL. */
static struct nccl_transfer name_transfer(const struct nccl_kind *kind, const char *manner,
                                          const char *protocol, int ranks)
{
    uint64_t key = hash_text(hash_add((uintptr_t)kind, (uint64_t)ranks), manner);
    if (protocol)
        key = hash_text(key, protocol);
    uint64_t both = map_get(&functions, key);
    if (!both) {
        char name[128];
        TEXT_SET(name, "nccl:%s", kind->name);
        uint64_t call = functions_intern(FUNCTION_COMM, name, "", 0, "");
        TEXT_ADD(name, " %s", manner);
        if (protocol)
            TEXT_ADD(name, "/%s", protocol);
        both = call << 32 | functions_intern(FUNCTION_TRANSFER, name, "", ranks, "");
        if (both)
            map_put(&functions, key, both);
    }
    return (struct nccl_transfer){
        .kind = kind, .function = (uint32_t)both, .call = (uint32_t)(both >> 32)};
}

/* The bytes are those that this rank gives, and the peer is a rank within the communicator. */
static struct envelope envelope_of(const struct nccl_kind *kind, const struct nccl_issue *issue,
                                   const struct communicator *group)
{
    struct envelope envelope = {.kind = kind->operation,
                                .communicator = group->number,
                                .peer = issue->peer,
                                .tag = TAG_NONE,
                                .bytes = issue->bytes};
    if (kind->operation == OPERATION_ALL_TO_ALL)
        envelope.peer = PEER_NONE;
    if (is_message(kind))
        envelope.tag = 0;
    if (kind->gives_to_each && group->size)
        envelope.bytes *= group->size;
    return envelope;
}

bool nccl_transfers_add(struct nccl_transfers *transfers, const struct nccl_member *member,
                        const struct nccl_issue *issue)
{
    if (!ARRAY_RESERVE(transfers->details, 1) || !ARRAY_RESERVE(transfers->operations, 1))
        return false;
    const struct nccl_kind *kind = nccl_transfers_kind_of(issue->name);
    const char *manner = issue->algorithm ? issue->algorithm : "direct";
    transfers->details.items[transfers->details.count++] =
        name_transfer(kind, manner, issue->protocol, member->group.size);
    transfers->operations.items[transfers->operations.count++] =
        (struct async_operation){.envelope = envelope_of(kind, issue, &member->group),
                                 .correlation = requests_next_number()};
    return true;
}

void nccl_transfers_free(struct nccl_transfers *transfers)
{
    free(transfers->details.items);
    free(transfers->operations.items);
}

/* Operations of the same family share an event. */
static bool is_same_family(const struct nccl_kind *a, const struct nccl_kind *b)
{
    return a == b || (is_message(a) && is_message(b));
}

/* NCCL names a kernel after one of its operations, or calls it generic. */
bool nccl_transfers_fit(const struct nccl_transfers *transfers, const struct nccl_kind *kernel)
{
    FOR_EACH (transfer, transfers->details)
        if (!kernel->nccl_name[0] || is_same_family(transfer->kind, kernel))
            return true;
    return false;
}

void nccl_transfers_count(struct nccl_transfers *transfers, const struct nccl_member *member)
{
    const struct communicator *group = &member->group;
    struct spool_communicator *stored = group->record ? spool_at(group->record) : NULL;
    bool anchors_clocks = spool->ends_apart && group->size == spool->ranks;
    FOR_EACH (transfer, transfers->details) {
        if (stored && !is_message(transfer->kind))
            transfer->sequence = ++stored->collectives;
        if (anchors_clocks && transfer->kind->operation == OPERATION_ALL_TO_ALL)
            transfer->anchor = clock_anchors_reserve();
    }
}

static struct track *track_of(int device)
{
    uint32_t number = (uint32_t)MAX(device, 0);
    struct track *track = (struct track *)(uintptr_t)map_get(&tracks, number);
    if (track)
        return track;
    track = async_track_open(NCCL_TRACK_NAME);
    if (track) {
        track->shared->device = number + 1;
        map_put(&tracks, number, (uintptr_t)track);
    }
    return track;
}

static void publish(struct track *track, uint32_t call, const struct async_operation *operation,
                    const struct nccl_run *run)
{
    struct subscription_record record = {
        .topic = TOPIC_COMMUNICATION,
        .function = call,
        .within_call = true,
        .start_ticks = run->start_ticks,
        .end_ticks = run->end_ticks,
        .envelope = operation->envelope,
        .device = (uint32_t)(run->device + 1),
        .correlation = operation->correlation,
        .communicator = communicators_name_of(operation->envelope.communicator)};
    if (record.envelope.kind == OPERATION_POST_RECEIVE)
        record.envelope.kind = OPERATION_RECEIVE;
    subscriptions_publish(track, &record);
}

static uint32_t function_of_event(const struct nccl_transfer *details, size_t count, int ranks)
{
    for (size_t i = 1; i < count; i++) {
        if (details[i].function == details->function)
            continue;
        if (is_message(details->kind))
            return name_transfer(nccl_transfers_kind_of("SendRecv"), "direct", NULL, ranks)
                .function;
        return name_transfer(details->kind, "mixed", NULL, ranks).function;
    }
    return details->function;
}

static size_t end_of_family(const struct nccl_transfers *transfers, size_t first)
{
    const struct nccl_transfer *details = transfers->details.items;
    size_t end = first + 1;
    while (end < transfers->details.count && is_same_family(details[first].kind, details[end].kind))
        end++;
    return end;
}

static void skip(const struct nccl_transfers *transfers, struct nccl_member *member)
{
    FOR_EACH (transfer, transfers->details) {
        if (is_message(transfer->kind))
            spool_note(SHORTFALL_ORDER_LOST);
        else
            member->skipped++;
    }
}

void nccl_transfers_write(const struct nccl_transfers *transfers, struct nccl_member *member,
                          const struct nccl_run *run)
{
    struct track *track = NULL;
    if (run->origin.node)
        track = track_of(run->device);
    if (!track) {
        skip(transfers, member);
        return;
    }
    const struct nccl_transfer *details = transfers->details.items;
    const struct async_operation *operations = transfers->operations.items;
    bool is_measured = run->end_ticks > run->start_ticks;
    int64_t start_ticks = run->start_ticks;
    if (!is_measured)
        start_ticks = MAX(start_ticks, member->free_ticks);
    for (size_t first = 0; first < transfers->details.count;) {
        size_t count = end_of_family(transfers, first) - first;
        struct async_event event = {
            .function = function_of_event(&details[first], count, member->group.size),
            .origin = run->origin,
            .start_ticks = start_ticks,
            .end_ticks = run->end_ticks,
            .envelope = operations[first].envelope,
            .correlation = operations[first].correlation,
            .skipped = member->skipped,
            .further = &operations[first + 1],
            .further_count = count - 1};
        async_track_add(track, &event);
        member->skipped = 0;
        first += count;
        start_ticks += ORDER_TICKS;
    }
    member->free_ticks = MAX(start_ticks, run->end_ticks);
    for (size_t i = 0; i < transfers->details.count; i++) {
        if (details[i].anchor && is_measured)
            *details[i].anchor = (struct spool_clock_anchor){run->start_ticks, run->end_ticks};
        if (subscriptions_want(TOPIC_COMMUNICATION))
            publish(track, details[i].call, &operations[i], run);
    }
}

void nccl_transfers_write_kernel(const struct nccl_kind *kind, const struct nccl_run *run)
{
    struct track *track = track_of(run->device);
    struct async_event event = {.function = name_transfer(kind, "kernel", NULL, 0).function,
                                .origin = run->origin,
                                .start_ticks = run->start_ticks,
                                .end_ticks = run->end_ticks};
    if (track)
        async_track_add(track, &event);
}

/* A message to oneself waits for nobody, so the first other operation stands for the kernel. */
static size_t first_that_waits(const struct nccl_transfers *transfers, int32_t own_rank)
{
    for (size_t i = 0; i < transfers->details.count; i++)
        if (!is_message(transfers->details.items[i].kind) ||
            transfers->operations.items[i].envelope.peer != own_rank)
            return i;
    return 0;
}

void nccl_transfers_set_pending(const struct nccl_transfers *transfers,
                                const struct nccl_member *member, int device)
{
    struct track *track = NULL;
    if (transfers)
        track = track_of(device);
    if (pending_track && pending_track != track)
        pending_track->shared->pending = 0;
    pending_track = track;
    if (!track)
        return;
    size_t index = first_that_waits(transfers, member->group.rank);
    const struct nccl_transfer *transfer = &transfers->details.items[index];
    const struct envelope *envelope = &transfers->operations.items[index].envelope;
    struct spool_wait wait = {.kind = envelope->kind,
                              .communicator = envelope->communicator,
                              .peer = envelope->peer,
                              .tag = envelope->tag};
    if (!is_message(transfer->kind)) {
        wait.kind = OPERATION_BARRIER;
        wait.peer = PEER_NONE;
        spool->collective = (struct spool_collective){.function = transfer->call,
                                                      .communicator = envelope->communicator,
                                                      .sequence = transfer->sequence,
                                                      .bytes = envelope->bytes};
    }
    track->shared->waits[0] = wait;
    track->shared->pending = transfer->call;
}
