/* This file writes each rank's calls and messages as the events of an OTF2 archive. */
#include "tools/export/otf2.h"

/* A non-blocking operation that was begun within the window. */
struct begun {
    struct operation operation;
    const struct otf2_collective *collective;
};

struct writing {
    struct otf2 *otf2;
    struct rank_timeline *timeline;
    OTF2_EvtWriter *writer;
    ARRAY(OTF2_CommRef) communicators; /* by the rank's own numbers */
    struct map requests;               /* struct begun *; twice the number, + 1 for a receive */
    struct map remote_leaders;         /* of intercommunicators, less PEER_OUTSIDE, + 1 */
    struct map persistent; /* struct otf2_collective *, by communicator and order of making */
    struct map inferred;
    bool has_read_setup;
    bool is_inferred;
    bool out_of_memory;
};

static uint64_t persistent_key(const struct operation *operation)
{
    return (uint64_t)operation->communicator << 32 | (uint32_t)operation->tag;
}

/* Finds how communicators and requests were made, which may be on any thread, and at any time. */
static void read_setup(struct writing *writing)
{
    if (writing->has_read_setup)
        return;
    writing->has_read_setup = true;
    struct events events;
    struct event event;
    struct operation made;
    events_open(&events, writing->timeline->profile->trace, writing->timeline->events.rank, 1);
    while (events_next(&events, &event)) {
        for (int64_t i = 0; i < event.operations && events_operation(&events, &event, i, &made);
             i++) {
            const struct otf2_collective *collective = NULL;
            if (made.kind == OPERATION_INIT_ORDER && !made.bytes)
                collective = otf2_collective(rank_timeline_function(writing->timeline, event.node));
            if (collective)
                writing->out_of_memory |=
                    !map_put(&writing->persistent, persistent_key(&made), (uintptr_t)collective);
            if (made.kind == OPERATION_REMOTE_GROUP && made.peer >= PEER_OUTSIDE)
                writing->out_of_memory |=
                    !map_put(&writing->remote_leaders, (uint64_t)made.communicator,
                             (uint64_t)(made.peer - PEER_OUTSIDE + 1));
        }
    }
    events_close(&events);
}

static int64_t remote_leader_of(const struct writing *writing, int64_t communicator)
{
    uint64_t found = map_get(&writing->remote_leaders, (uint64_t)communicator);
    if (!found)
        return PEER_NONE;
    return (int64_t)found - 1 + PEER_OUTSIDE;
}

static const struct otf2_collective *collective_of(struct writing *writing,
                                                   const struct operation *operation,
                                                   const struct function_profile *call)
{
    if (operation->tag < 0)
        return otf2_collective(call);
    read_setup(writing);
    return (void *)(uintptr_t)map_get(&writing->persistent, persistent_key(operation));
}

static bool add_communicator(struct writing *writing, const struct rows *rows, size_t i,
                             size_t position)
{
    struct otf2 *otf2 = writing->otf2;
    int64_t *const *column = rows->numbers;
    bool is_inter = column[COMMUNICATORS_kind][i] == COMMUNICATOR_INTER;
    uint64_t id = trace_communicator_id(rows, i, writing->timeline->events.rank);
    if (!id || (!is_inter && column[COMMUNICATORS_kind][i] != COMMUNICATOR_INTRA))
        return ARRAY_PUSH(writing->communicators, OTF2_UNDEFINED_COMM);
    if (!map_get(&otf2->communicator_by_id, id) &&
        !(ARRAY_PUSH(otf2->communicator_names, strdup(rows_text(rows, COMMUNICATORS_name, i))) &&
          map_put(&otf2->communicator_by_id, id, otf2->communicator_names.count)))
        return false;
    if (is_inter)
        read_setup(writing);
    OTF2_CommRef communicator = (OTF2_CommRef)map_get(&otf2->communicator_by_id, id) - 1;
    return ARRAY_PUSH(writing->communicators, communicator) &&
           ARRAY_PUSH(otf2->members,
                      (struct otf2_member){.communicator = communicator,
                                           .remote_leader = remote_leader_of(writing, (int64_t)i),
                                           .rank_there = column[COMMUNICATORS_rank][i],
                                           .position = (int64_t)position});
}

static OTF2_CommRef communicator_of(const struct writing *writing,
                                    const struct operation *operation)
{
    if ((uint64_t)operation->communicator >= writing->communicators.count)
        return OTF2_UNDEFINED_COMM;
    return writing->communicators.items[operation->communicator];
}

/* Returns OTF2_UNDEFINED_UINT32 unless the peer is a chosen rank. */
static uint32_t peer_of(const struct writing *writing, const struct operation *operation)
{
    return (uint32_t)map_get(&writing->otf2->position_by_rank, (uint64_t)operation->peer) - 1;
}

static bool posts_receive(const struct operation *operation)
{
    return operation->kind == OPERATION_POST_RECEIVE ||
           operation->kind == OPERATION_PARTITIONED_RECEIVE;
}

static uint64_t number_of(const struct operation *operation)
{
    return 2 * (uint64_t)operation->request +
           (posts_receive(operation) || operation->kind == OPERATION_RECEIVE);
}

static void begin_request(struct writing *writing, struct begun begun)
{
    struct begun *kept =
        map_find_or_make(&writing->requests, number_of(&begun.operation), sizeof *kept);
    if (kept)
        *kept = begun;
    writing->out_of_memory |= !kept;
}

static bool end_request(struct writing *writing, uint64_t number, struct begun *begun)
{
    struct begun *kept = (struct begun *)(uintptr_t)map_get(&writing->requests, number);
    if (!kept)
        return false;
    *begun = *kept;
    map_remove(&writing->requests, number);
    free(kept);
    return true;
}

static void write_beginning(struct writing *writing, const struct operation *operation,
                            const struct function_profile *call, OTF2_TimeStamp time)
{
    OTF2_EvtWriter *writer = writing->writer;
    OTF2_CommRef communicator = communicator_of(writing, operation);
    uint32_t peer = peer_of(writing, operation);
    struct begun begun = {*operation};
    uint64_t number = number_of(operation);
    if (operation_is(operation->kind, TRAIT_SENDS) && peer != OTF2_UNDEFINED_UINT32) {
        if (operation->request)
            OTF2_EvtWriter_MpiIsend(writer, NULL, time, peer, communicator,
                                    (uint32_t)operation->tag, (uint64_t)operation->bytes, number);
        else
            OTF2_EvtWriter_MpiSend(writer, NULL, time, peer, communicator, (uint32_t)operation->tag,
                                   (uint64_t)operation->bytes);
    } else if (posts_receive(operation) &&
               (peer != OTF2_UNDEFINED_UINT32 || operation->peer == PEER_ANY)) {
        OTF2_EvtWriter_MpiIrecvRequest(writer, NULL, time, number);
    } else if (operation_is(operation->kind, TRAIT_COLLECTIVE) &&
               (begun.collective = collective_of(writing, operation, call))) {
        if (operation->request)
            OTF2_EvtWriter_NonBlockingCollectiveRequest(writer, NULL, time, number);
        else
            OTF2_EvtWriter_MpiCollectiveBegin(writer, NULL, time);
    } else {
        return;
    }
    if (operation->request)
        begin_request(writing, begun);
}

/*
 * A collective's one figure of bytes counts as sent, except where the rank only receives. An
 * unknown figure, -1, becomes OTF2_UNDEFINED_UINT64.
 */
static void write_collective_end(struct writing *writing, const struct begun *begun,
                                 OTF2_TimeStamp time)
{
    const struct operation *operation = &begun->operation;
    bool is_root = operation->peer == writing->timeline->events.rank;
    bool receives = operation->kind == OPERATION_ONE_TO_ALL;
    if (is_root)
        receives = operation->kind == OPERATION_ALL_TO_ONE;
    uint64_t sent = receives ? 0 : (uint64_t)operation->bytes;
    uint64_t received = (uint64_t)operation->bytes - sent;
    uint32_t root = peer_of(writing, operation);
    bool has_root =
        operation->kind == OPERATION_ONE_TO_ALL || operation->kind == OPERATION_ALL_TO_ONE;
    if (has_root && remote_leader_of(writing, operation->communicator) != PEER_NONE) {
        if (is_root)
            root = OTF2_COLLECTIVE_ROOT_SELF;
        else if (operation->peer == PEER_NONE)
            root = OTF2_COLLECTIVE_ROOT_THIS_GROUP;
    }
    if (operation->request)
        OTF2_EvtWriter_NonBlockingCollectiveComplete(
            writing->writer, NULL, time, begun->collective->operation,
            communicator_of(writing, operation), root, sent, received, number_of(operation));
    else
        OTF2_EvtWriter_MpiCollectiveEnd(writing->writer, NULL, time, begun->collective->operation,
                                        communicator_of(writing, operation), root, sent, received);
}

static void write_receive(struct writing *writing, const struct operation *operation,
                          OTF2_TimeStamp time)
{
    OTF2_CommRef communicator = communicator_of(writing, operation);
    uint32_t peer = peer_of(writing, operation);
    uint64_t number = number_of(operation);
    bool was_posted = end_request(writing, number, &(struct begun){0});
    bool is_known = peer != OTF2_UNDEFINED_UINT32 && communicator != OTF2_UNDEFINED_COMM;
    if (is_known && was_posted)
        OTF2_EvtWriter_MpiIrecv(writing->writer, NULL, time, peer, communicator,
                                (uint32_t)operation->tag, (uint64_t)operation->bytes, number);
    else if (is_known)
        OTF2_EvtWriter_MpiRecv(writing->writer, NULL, time, peer, communicator,
                               (uint32_t)operation->tag, (uint64_t)operation->bytes);
    else if (was_posted)
        OTF2_EvtWriter_MpiRequestCancelled(writing->writer, NULL, time, number);
}

/*
 * Writes a receive that ended without a status, which is a partitioned receive or half of an
 * exchange. Returns false unless it is known to have taken a message of a chosen rank.
 */
static bool write_receive_as_posted(struct writing *writing, struct operation posted,
                                    OTF2_TimeStamp time)
{
    if (posted.kind == OPERATION_POST_RECEIVE) {
        if (!writing->is_inferred)
            inference_run(&writing->otf2->inference, writing->timeline->events.rank,
                          &writing->inferred);
        writing->is_inferred = true;
        const struct inferred_receive *found =
            inference_find(&writing->inferred, posted.request, 0);
        if (found) {
            posted.peer = found->peer;
            posted.tag = found->tag;
            posted.bytes = found->bytes;
        }
    }
    uint32_t peer = peer_of(writing, &posted);
    if (peer == OTF2_UNDEFINED_UINT32 || posted.tag < 0)
        return false;
    OTF2_EvtWriter_MpiIrecv(writing->writer, NULL, time, peer, communicator_of(writing, &posted),
                            (uint32_t)posted.tag, (uint64_t)posted.bytes, number_of(&posted));
    return true;
}

static void write_end(struct writing *writing, const struct operation *operation,
                      const struct function_profile *call, OTF2_TimeStamp time)
{
    struct begun begun = {*operation};
    bool ends_request = operation_is(operation->kind, TRAIT_ENDS_REQUEST);
    if (operation->kind == OPERATION_RECEIVE)
        write_receive(writing, operation, time);
    if (!operation->request && operation_is(operation->kind, TRAIT_COLLECTIVE) &&
        communicator_of(writing, operation) != OTF2_UNDEFINED_COMM)
        begun.collective = otf2_collective(call);
    if (begun.collective)
        write_collective_end(writing, &begun, time);
    /* An exchange has a send and a receive under one request. */
    for (uint64_t half = 0; half < 2 && ends_request && operation->request; half++) {
        uint64_t number = 2 * (uint64_t)operation->request + half;
        if (!end_request(writing, number, &begun))
            continue;
        if (half && operation->kind == OPERATION_DONE &&
            write_receive_as_posted(writing, begun.operation, time))
            continue;
        if (half || operation->kind == OPERATION_CANCELLED)
            OTF2_EvtWriter_MpiRequestCancelled(writing->writer, NULL, time, number);
        else if (operation_is(begun.operation.kind, TRAIT_SENDS))
            OTF2_EvtWriter_MpiIsendComplete(writing->writer, NULL, time, number);
        else
            write_collective_end(writing, &begun, time);
    }
}

static void write_call(void *context, const struct event *event, bool enters, int64_t at_ns)
{
    struct writing *writing = context;
    struct otf2 *otf2 = writing->otf2;
    const struct function_profile *function =
        rank_timeline_function(writing->timeline, event->node);
    OTF2_RegionRef *region = &otf2->region_by_function[function->id];
    if (!*region) {
        writing->out_of_memory |= !ARRAY_PUSH(otf2->regions, function);
        *region = (OTF2_RegionRef)otf2->regions.count;
    }
    OTF2_TimeStamp time = 0;
    if (at_ns > otf2->zero_ns)
        time = (OTF2_TimeStamp)(at_ns - otf2->zero_ns);
    if (at_ns > otf2->last_ns)
        otf2->last_ns = at_ns;
    if (enters)
        OTF2_EvtWriter_Enter(writing->writer, NULL, time, *region - 1);
    struct operation operation;
    for (int64_t i = 0; i < event->operations && function_communicates(function) &&
                        events_operation(&writing->timeline->events, event, i, &operation);
         i++) {
        if (!enters)
            write_end(writing, &operation, function, time);
        else if (communicator_of(writing, &operation) != OTF2_UNDEFINED_COMM)
            write_beginning(writing, &operation, function, time);
    }
    if (!enters)
        OTF2_EvtWriter_Leave(writing->writer, NULL, time, *region - 1);
}

static bool write_location(struct writing *writing, const struct thread *thread, size_t position,
                           bool stands_for_rank)
{
    struct otf2 *otf2 = writing->otf2;
    struct otf2_location location = {.thread = *thread, .position = position, .id = position};
    if (!stands_for_rank)
        location.id |= (uint64_t)(thread->number + 1) << 32;
    writing->writer = OTF2_Archive_GetEvtWriter(otf2->archive, location.id);
    if (!writing->writer)
        return false;
    bool well = nesting_walk(&writing->timeline->events, thread, otf2->export->interval, write_call,
                             writing);
    OTF2_EvtWriter_GetNumberOfEvents(writing->writer, &location.events);
    OTF2_Archive_CloseEvtWriter(otf2->archive, writing->writer);
    writing->out_of_memory |= !ARRAY_PUSH(otf2->locations, location);
    return well;
}

bool otf2_write_events(void *otf2, struct rank_timeline *timeline, size_t position)
{
    struct writing writing = {.otf2 = otf2, .timeline = timeline};
    struct trace *trace = timeline->profile->trace;
    struct rows rows = {0};
    bool well = trace_read_rank(trace, TABLE_COMMUNICATORS, timeline->events.rank, &rows);
    for (size_t i = 0; i < rows.count && !writing.out_of_memory; i++)
        writing.out_of_memory = !add_communicator(&writing, &rows, i, position);
    const struct thread idle = {.rank = timeline->events.rank, .is_main = true};
    const struct thread *main_thread = &idle;
    for (size_t i = 0; i < timeline->threads.count; i++)
        if (timeline->threads.items[i].is_main)
            main_thread = &timeline->threads.items[i];
    well = well && write_location(&writing, main_thread, position, true);
    for (size_t i = 0; i < timeline->threads.count && well; i++)
        if (&timeline->threads.items[i] != main_thread && timeline->threads.items[i].events)
            well = write_location(&writing, &timeline->threads.items[i], position, false);
    map_free_with_blocks(&writing.requests);
    map_free_with_blocks(&writing.inferred);
    map_free(&writing.remote_leaders);
    map_free(&writing.persistent);
    free(writing.communicators.items);
    rows_free(&rows);
    if (writing.out_of_memory)
        return trace_out_of_memory(trace);
    return well;
}
