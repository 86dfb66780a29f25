#include "analysis/replay/transfers.h"

#include "common/map.h"

#include <sys/param.h>

struct listing {
    transfer_list *list;
    struct rows communicators;
    struct map places; /* maps a request to its index + 1 in the list */
    int64_t rank;
    int64_t receiver; /* of the sends that are wanted, or PEER_NONE if receives are */
};

static bool begins_transfer(const struct listing *listing, const struct operation *operation)
{
    if (listing->receiver != PEER_NONE)
        return operation->kind == OPERATION_SEND && operation->peer == listing->receiver;
    return operation->kind == OPERATION_POST_RECEIVE ||
           (operation->kind == OPERATION_RECEIVE && !operation->request);
}

static bool note_beginning(struct listing *listing, const struct event *event,
                           const struct operation *operation, int64_t row)
{
    if (!begins_transfer(listing, operation) ||
        (uint64_t)operation->communicator >= listing->communicators.count)
        return true;
    struct transfer transfer = {
        .key = transfer_key(operation->request, row),
        .communicator = trace_communicator_id(&listing->communicators,
                                              (size_t)operation->communicator, listing->rank),
        .row = row,
        .peer = operation->kind == OPERATION_SEND ? listing->rank : operation->peer,
        .tag = operation->tag,
        .bytes = operation->bytes,
        .start_ns = event->start_ns,
        .matched_by_ns = INT64_MAX,
        .has_request = operation->request != 0,
        .has_ended = !operation->request};
    return ARRAY_PUSH(*listing->list, transfer) &&
           (!operation->request || map_put(&listing->places, transfer.key, listing->list->count));
}

static bool note_end(struct listing *listing, const struct event *event,
                     const struct operation *operation, int64_t row)
{
    (void)row;
    enum operation_kind kind = operation->kind;
    uint64_t place = map_get(&listing->places, (uint64_t)operation->request);
    if (!place || (kind != OPERATION_CANCEL && !operation_is(kind, TRAIT_ENDS_REQUEST)))
        return true;
    struct transfer *transfer = &listing->list->items[place - 1];
    transfer->has_ended |= kind != OPERATION_CANCEL;
    transfer->is_cancelled |= kind == OPERATION_CANCELLED;
    transfer->is_complete |= kind == OPERATION_RECEIVE || kind == OPERATION_DONE;
    transfer->lacks_status |= kind == OPERATION_DONE;
    transfer->may_be_cancelled =
        (transfer->may_be_cancelled || kind == OPERATION_CANCEL) && !transfer->is_complete;
    if (kind != OPERATION_RELEASED)
        transfer->matched_by_ns = MIN(transfer->matched_by_ns, event->end_ns);
    if (kind == OPERATION_RECEIVE && listing->receiver == PEER_NONE) {
        transfer->peer = operation->peer;
        transfer->tag = operation->tag;
    }
    return true;
}

static bool read_operations(struct trace *trace, struct listing *listing,
                            __typeof__(note_end) *note)
{
    struct events events;
    struct event event;
    struct operation operation;
    events_open(&events, trace, listing->rank, 1);
    bool well = true;
    while (well && events_next(&events, &event))
        for (int64_t i = 0; i < event.operations && well; i++) {
            int64_t row = events.next_operation - event.operations + i;
            well = events_operation(&events, &event, i, &operation);
            if (well && !note(listing, &event, &operation, row))
                well = trace_out_of_memory(trace);
        }
    events_close(&events);
    return !trace->failure.text[0];
}

/*
 * Ends take a pass of their own, since one thread may end what a later thread in the table began.
 */
static bool add_transfers(struct trace *trace, struct listing listing)
{
    bool well = trace_read_rank(trace, TABLE_COMMUNICATORS, listing.rank, &listing.communicators) &&
                read_operations(trace, &listing, note_beginning) &&
                (!listing.places.count || read_operations(trace, &listing, note_end));
    rows_free(&listing.communicators);
    map_free(&listing.places);
    return well;
}

bool transfers_add_receives(struct trace *trace, int64_t rank, transfer_list *receives)
{
    return add_transfers(trace,
                         (struct listing){.list = receives, .rank = rank, .receiver = PEER_NONE});
}

bool transfers_add_sends(struct trace *trace, int64_t sender, int64_t receiver,
                         transfer_list *sends)
{
    size_t kept = sends->count;
    bool well =
        add_transfers(trace, (struct listing){.list = sends, .rank = sender, .receiver = receiver});
    for (size_t i = kept; i < sends->count; i++)
        if (!sends->items[i].is_cancelled)
            sends->items[kept++] = sends->items[i];
    sends->count = kept;
    return well;
}

static int earliest_first(const void *left, const void *right)
{
    const struct transfer *a = left;
    const struct transfer *b = right;
    int order = ORDER(a->start_ns, b->start_ns) ?: ORDER(a->row, b->row);
    return order ?: ORDER(a->peer, b->peer);
}

void transfers_sort(transfer_list *transfers)
{
    SORT(*transfers, earliest_first);
}
