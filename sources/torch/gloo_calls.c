#include "sources/torch/gloo_calls.h"

#include "lib/communication/operations.h"
#include "lib/communication/requests.h"
#include "lib/record/names/functions.h"
#include "sources/torch/groups.h"
#include "sources/torch/tensors.h"
#include "sources/torch/work.h"

#include <dlfcn.h>

/* Past so many, the ends of collectives that nobody waits for are reported as others are issued. */
enum { MOST_UNREPORTED = 64 };
/* In ReduceOptions the root follows a ReduceOp. In the other options it comes first. */
enum { REDUCE_ROOT_OFFSET = 32 };

/*
 * Each row has an operation's name, what it does, and whether all members must give the same bytes.
 */
#define OPERATIONS(X) \
    X(broadcast, ONE_TO_ALL, true) \
    X(scatter, ONE_TO_ALL, false) \
    X(reduce, ALL_TO_ONE, true) \
    X(gather, ALL_TO_ONE, true) \
    X(all_reduce, ALL_TO_ALL, true) \
    X(all_gather, ALL_TO_ALL, true) \
    X(reduce_scatter, ALL_TO_ALL, true) \
    X(all_to_all, ALL_TO_ALL, false) \
    X(barrier, BARRIER, true) \
    X(monitored_barrier, BARRIER, true) \
    X(send, SEND, false) \
    X(recv, POST_RECEIVE, false) \
    X(is_completed, DONE, false)

enum operation_id {
#define X(name, kind, is_even) OF_##name,
    OPERATIONS(X)
#undef X
        OPERATION_IDS
};

static const struct operation {
    const char *name;
    enum operation_kind kind;
    bool is_even;
} operations[] = {
#define X(name, kind, is_even) {"gloo:" #name, OPERATION_##kind, is_even},
    OPERATIONS(X)
#undef X
};

/* These are the places of a method's arguments. A place is 0 if the method has no such argument. */
struct method {
    enum operation_id operation;
    enum tensors_form form;
    int given; /* the tensors that this rank gives */
    int peer;  /* of a message; of a collective, the options that hold the root */
    int tag;
};

static _Atomic uint32_t call_functions[OPERATION_IDS];
static _Atomic uint32_t transfer_functions[OPERATION_IDS];
static int (*source_rank)(const void *work);
static THREAD_LOCAL bool runs_work; /* it is gloo's, and a barrier waits on it for earlier work */

const char *gloo_calls_find_functions(void *library)
{
    source_rank = (__typeof__(source_rank))dlsym(
        library, "_ZNK4c10d16ProcessGroupGloo8RecvWork10sourceRankEv");
    if (!source_rank)
        return "RecvWork::sourceRank";
    return NULL;
}

static uint32_t function_of(enum operation_id id)
{
    const char *name = operations[id].name;
    if (!call_functions[id]) {
        transfer_functions[id] =
            functions_intern(FUNCTION_TRANSFER, strchr(name, ':') + 1, "", 0, "");
        call_functions[id] = functions_intern(FUNCTION_COMM, name, "", 0, "");
    }
    return call_functions[id];
}

static bool begin(struct torch_call *call, uint32_t function)
{
    if (!torch_call_begin_span(call, function))
        return false;
    if (tracks_own_track == tracks_main())
        work_set_blocked(true);
    return true;
}

static void store_wait(struct torch_call *call, const struct envelope *envelope)
{
    struct spool_track *track = call->span.track->shared;
    struct spool_wait wait = {.kind = OPERATION_BARRIER,
                              .communicator = envelope->communicator,
                              .peer = PEER_NONE,
                              .tag = envelope->tag};
    if (operation_is(envelope->kind, TRAIT_POINT_TO_POINT)) {
        wait.kind = envelope->kind;
        wait.peer = envelope->peer;
    }
    track->waits[0] = wait;
    track->wait_count = 1;
}

static void report_end(struct torch_call *call, const struct work_request *request)
{
    struct envelope envelope = request->envelope;
    envelope.kind = OPERATION_RECEIVE;
    if (request->has_failed || request->envelope.kind != OPERATION_POST_RECEIVE)
        envelope =
            (struct envelope){.kind = request->has_failed ? OPERATION_RELEASED : OPERATION_DONE,
                              .communicator = envelope.communicator,
                              .peer = PEER_NONE,
                              .tag = TAG_NONE,
                              .bytes = 0};
    else if (envelope.peer == PEER_ANY)
        envelope.peer = peers_world_rank(&request->peers, source_rank(torch_argument(call, 0)));
    operations_record(&call->span, &envelope, request->number);
}

/*
 * Reports the ends of the requests that were taken, and frees them. It is called after the span's
 * stop.
 */
static void end(struct torch_call *call, struct work_list *taken)
{
    for (struct work_request *next, *request = TAILQ_FIRST(taken); request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->number && span_is_intact(&call->span))
            report_end(call, request);
        work_free(request);
    }
    if (tracks_own_track == tracks_main())
        work_set_blocked(false);
    span_end(&call->span, CLASS_COMMUNICATION);
}

static struct envelope envelope_of(const struct torch_call *call, const struct communicator *group)
{
    const struct method *method = call->hook->detail;
    struct envelope envelope = {
        .kind = operations[method->operation].kind,
        .communicator = group->number,
        .peer = PEER_NONE,
        .tag = TAG_NONE,
        .bytes = tensors_bytes(torch_method_argument(call, method->given), method->form)};
    const char *peer = torch_method_argument(call, method->peer);
    if (method->tag) {
        envelope.tag = (int32_t)(intptr_t)torch_method_argument(call, method->tag);
        envelope.peer = PEER_ANY;
        if (method->peer)
            envelope.peer = peers_world_rank(&group->peers, (int32_t)(intptr_t)peer);
    } else if (method->peer) {
        if (method->operation == OF_reduce)
            peer += REDUCE_ROOT_OFFSET;
        envelope.peer = peers_world_rank(&group->peers, (int32_t) * (const int64_t *)peer);
    }
    if (method->operation == OF_scatter && !envelope.bytes)
        envelope.bytes = tensors_bytes(torch_method_argument(call, 1), TENSOR_LIST);
    return envelope;
}

static int64_t count_collective(const struct communicator *group)
{
    if (!group->record)
        return -1;
    struct spool_communicator *row = spool_at(group->record);
    return __atomic_add_fetch(&row->collectives, 1, __ATOMIC_RELAXED);
}

struct issue {
    struct work_request *request;
    struct communicator group;
};

static void record_issue(struct span *span, const struct work_request *request)
{
    operations_record(span, &request->envelope, request->number);
    if (request->envelope.bytes < 0)
        ((struct spool_node *)spool_at(span->track->top->node))->flags |= NODE_BYTES_UNKNOWN;
}

static void end_issue(struct torch_call *call, bool threw)
{
    const struct issue *issue = call->state;
    struct work_request *request = issue->request;
    struct work_list taken = TAILQ_HEAD_INITIALIZER(taken);
    span_stop(&call->span);
    request->aligns_clocks &= !threw;
    if (!threw) {
        request->number = requests_next_number();
        if (operation_is(request->envelope.kind, TRAIT_COLLECTIVE))
            request->collective.sequence = count_collective(&issue->group);
        if (span_is_intact(&call->span))
            record_issue(&call->span, request);
    }
    work_issued(request, threw ? NULL : torch_method_result(call));
    if (work_count() > MOST_UNREPORTED)
        work_take_finished(call->span.track->top->start_ticks, &taken);
    end(call, &taken);
}

static struct work_request *make_request(void)
{
    GUARD_SCOPE();
    return calloc(1, sizeof(struct work_request));
}

/* Some methods are made of others, which then are part of the same request. */
static uintptr_t issue(struct torch_call *call)
{
    enum operation_id id = ((const struct method *)call->hook->detail)->operation;
    const void *back_end = torch_method_argument(call, 0);
    struct issue state;
    if (guard.frames[CLASS_COMMUNICATION] || !recorder_start() ||
        !groups_find(back_end, &state.group))
        return torch_call_forward(call, NULL);
    state.request = make_request();
    if (!state.request || !begin(call, function_of(id))) {
        spool_note(SHORTFALL_ORDER_LOST);
        free(state.request);
        return torch_call_forward(call, NULL);
    }
    struct envelope envelope = envelope_of(call, &state.group);
    const struct track *track = call->span.track;
    const struct spool_node *node = spool_at(track->top->node);
    *state.request = (struct work_request){
        .envelope = envelope,
        .peers = state.group.peers,
        .function = call_functions[id],
        .transfer = transfer_functions[id],
        .origin = {track == tracks_own_track ? node->parent : 0,
                   node->function >> SPOOL_FUNCTION_BITS},
        .collective = {.function = call_functions[id],
                       .communicator = state.group.number,
                       .sequence = 0,
                       .bytes = operations[id].is_even ? envelope.bytes : -1},
        .aligns_clocks = groups_is_world(back_end) &&
                         (id == OF_barrier || (envelope.kind == OPERATION_ALL_TO_ALL &&
                                               operations[id].is_even && envelope.bytes))};
    call->state = &state;
    return torch_call_forward(call, end_issue);
}

static const void *pointed_to(const void *intrusive_pointer)
{
    return *(const void *const *)intrusive_pointer;
}

static uintptr_t enqueue(struct torch_call *call)
{
    struct torch_call *outer = torch_call_innermost();
    if (!outer)
        groups_note_unseen("the program uses a gloo collective that mpyprof does not know");
    while (outer && outer->end != end_issue)
        outer = outer->outer;
    if (outer)
        work_add(((struct issue *)outer->state)->request, pointed_to(torch_argument(call, 1)));
    return torch_call_forward(call, NULL);
}

static uintptr_t execute(struct torch_call *call)
{
    runs_work = true;
    work_started(pointed_to(torch_argument(call, 0)));
    return torch_call_forward(call, NULL);
}

/* These come before any waiter is woken, and before the future's callbacks run. */
static uintptr_t finish(struct torch_call *call)
{
    if (runs_work)
        work_finished(torch_argument(call, 0), call->hook->detail);
    runs_work = false;
    return torch_call_forward(call, NULL);
}

static bool begin_wait(struct torch_call *call, const void *work)
{
    struct work_wait wait;
    if (runs_work || !work_peek(work, &wait) || !begin(call, wait.function))
        return false;
    span_continue(&call->span);
    store_wait(call, &wait.envelope);
    return true;
}

static void end_wait(struct torch_call *call, bool threw)
{
    struct work_list taken = TAILQ_HEAD_INITIALIZER(taken);
    span_stop(&call->span);
    work_take(torch_argument(call, 0), &taken);
    if (!TAILQ_EMPTY(&taken))
        TAILQ_FIRST(&taken)->has_failed |= threw;
    work_take_finished(call->span.track->top->start_ticks, &taken);
    end(call, &taken);
}

static uintptr_t wait_for_work(struct torch_call *call)
{
    if (!begin_wait(call, torch_argument(call, 0)))
        return torch_call_forward(call, NULL);
    return torch_call_forward(call, end_wait);
}

/* DDP goes on to copy gradients out of its buckets, which is no part of the wait. */
static void end_wait_for_futures(struct torch_call *call, bool threw)
{
    struct work_list taken = TAILQ_HEAD_INITIALIZER(taken);
    span_stop(&call->span);
    work_take_finished(call->span.end_ticks, &taken);
    if (call->hook->detail && !threw) {
        struct work_request *request;
        call->span.end_ticks = call->span.track->shared->last_ticks;
        TAILQ_FOREACH(request, &taken, link)
        if (request->end_ticks > call->span.end_ticks)
            call->span.end_ticks = request->end_ticks;
    }
    end(call, &taken);
}

static uintptr_t finalize_backward(struct torch_call *call)
{
    if (!begin_wait(call, NULL))
        return torch_call_forward(call, NULL);
    return torch_call_forward(call, end_wait_for_futures);
}

/* Future::wait is inline. It is what the Python bindings use a condition variable for. */
static uintptr_t wait_for_future(struct torch_call *call)
{
    if (!work_is_running() || !begin_wait(call, NULL))
        return torch_call_forward(call, NULL);
    return torch_call_forward(call, end_wait_for_futures);
}

static uintptr_t poll_work(struct torch_call *call)
{
    if (runs_work || !work_peek(torch_argument(call, 0), &(struct work_wait){0}) ||
        !begin(call, function_of(OF_is_completed)))
        return torch_call_forward(call, NULL);
    bool is_completed = (uint8_t)torch_call_forward(call, NULL);
    struct work_list taken = TAILQ_HEAD_INITIALIZER(taken);
    span_stop(&call->span);
    if (is_completed)
        work_take(torch_argument(call, 0), &taken);
    call->span.found_nothing = TAILQ_EMPTY(&taken);
    end(call, &taken);
    return is_completed;
}

static void end_monitored_barrier(struct torch_call *call, bool threw)
{
    span_stop(&call->span);
    if (!threw)
        operations_record(&call->span, call->state, 0);
    end(call, &(struct work_list){NULL});
}

/* A monitored barrier blocks, in messages of its own. */
static uintptr_t monitored_barrier(struct torch_call *call)
{
    struct communicator group;
    if (!recorder_start() || !groups_find(torch_argument(call, 0), &group) ||
        !begin(call, function_of(OF_monitored_barrier)))
        return torch_call_forward(call, NULL);
    struct envelope envelope = {.kind = OPERATION_BARRIER,
                                .communicator = group.number,
                                .peer = PEER_NONE,
                                .tag = TAG_NONE,
                                .bytes = 0};
    count_collective(&group);
    store_wait(call, &envelope);
    call->state = &envelope;
    return torch_call_forward(call, end_monitored_barrier);
}

#define GLOO "_ZN4c10d16ProcessGroupGloo"
#define LIST "ERSt6vectorIN2at6TensorESaIS3_EE"
#define LISTS_AND_LIST "ERSt6vectorIS1_IN2at6TensorESaIS3_EESaIS5_EERS5_"
#define LIST_AND_LISTS LIST "RS1_IS5_SaIS5_EE"
#define TWO_LISTS LIST "S6_"
#define TWO_TENSORS "ERN2at6TensorES3_"
#define SPLITS "RSt6vectorIlSaIlEES7_"
#define ALL_REDUCE "RKNS_16AllreduceOptionsE"
#define ALL_GATHER "RKNS_16AllgatherOptionsE"
#define REDUCE_SCATTER "RKNS_20ReduceScatterOptionsE"
#define ALL_TO_ALL "RKNS_15AllToAllOptionsE"
#define WAIT "4waitENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE"
#define METHOD(mangled, name, ...) \
    { \
        GLOO mangled, issue, NULL, &(const struct method) \
        { \
            OF_##name, __VA_ARGS__ \
        } \
    }

/* Where two rows differ only in the method's name, it was renamed between versions. */
const struct torch_hook gloo_calls_hooks[] = {
    METHOD("9broadcast" LIST "RKNS_16BroadcastOptionsE", broadcast, TENSOR_LIST, 1, 2),
    METHOD("7scatter" LIST_AND_LISTS "RKNS_14ScatterOptionsE", scatter, TENSOR_LISTS, 2, 3),
    METHOD("6reduce" LIST "RKNS_13ReduceOptionsE", reduce, TENSOR_LIST, 1, 2),
    METHOD("6gather" LISTS_AND_LIST "RKNS_13GatherOptionsE", gather, TENSOR_LIST, 2, 3),
    METHOD("9allreduce" LIST ALL_REDUCE, all_reduce, TENSOR_LIST, 1),
    METHOD("16allreduce_sparse" LIST ALL_REDUCE, all_reduce, TENSOR_LIST, 1),
    METHOD("19allreduce_coalesced" LIST "RKNS_25AllreduceCoalescedOptionsE", all_reduce,
           TENSOR_LIST, 1),
    METHOD("9allgather" LISTS_AND_LIST ALL_GATHER, all_gather, TENSOR_LIST, 2),
    METHOD("19allgather_coalesced" LISTS_AND_LIST ALL_GATHER, all_gather, TENSOR_LIST, 2),
    METHOD("15_allgather_base" TWO_TENSORS ALL_GATHER, all_gather, ONE_TENSOR, 2),
    METHOD("17all_gather_single" TWO_TENSORS ALL_GATHER, all_gather, ONE_TENSOR, 2),
    METHOD("31allgather_into_tensor_coalesced" TWO_LISTS ALL_GATHER, all_gather, TENSOR_LIST, 2),
    METHOD("27all_gather_single_coalesced" TWO_LISTS ALL_GATHER, all_gather, TENSOR_LIST, 2),
    METHOD("14reduce_scatter" LIST_AND_LISTS REDUCE_SCATTER, reduce_scatter, TENSOR_LISTS, 2),
    METHOD("20_reduce_scatter_base" TWO_TENSORS REDUCE_SCATTER, reduce_scatter, ONE_TENSOR, 2),
    METHOD("21reduce_scatter_single" TWO_TENSORS REDUCE_SCATTER, reduce_scatter, ONE_TENSOR, 2),
    METHOD("31reduce_scatter_tensor_coalesced" TWO_LISTS REDUCE_SCATTER, reduce_scatter,
           TENSOR_LIST, 2),
    METHOD("31reduce_scatter_single_coalesced" TWO_LISTS REDUCE_SCATTER, reduce_scatter,
           TENSOR_LIST, 2),
    METHOD("8alltoall" TWO_LISTS ALL_TO_ALL, all_to_all, TENSOR_LIST, 2),
    METHOD("13alltoall_base" TWO_TENSORS SPLITS ALL_TO_ALL, all_to_all, ONE_TENSOR, 2),
    METHOD("17all_to_all_single" TWO_TENSORS SPLITS ALL_TO_ALL, all_to_all, ONE_TENSOR, 2),
    METHOD("7barrierERKNS_14BarrierOptionsE", barrier, NO_TENSOR),
    METHOD("4send" LIST "ii", send, TENSOR_LIST, 1, 2, 3),
    METHOD("4recv" LIST "ii", recv, TENSOR_LIST, 1, 2, 3),
    METHOD("13recvAnysource" LIST "i", recv, TENSOR_LIST, 1, 0, 2),
    {.symbol = GLOO "16monitoredBarrierERKNS_14BarrierOptionsEb", .handler = monitored_barrier},
    {.symbol = GLOO
     "7enqueueEN3c1013intrusive_ptrINS0_9AsyncWorkENS1_6detail34intrusive_target_default_null_"
     "typeIS3_EEEE",
     .handler = enqueue,
     .needed_as = "ProcessGroupGloo::enqueue"},
    {.symbol = GLOO
     "9AsyncWork7executeERKN3c1013intrusive_ptrIS1_NS2_6detail34intrusive_target_default_null_"
     "typeIS1_EEEE",
     .handler = execute,
     .needed_as = "AsyncWork::execute"},
    {.symbol = GLOO "9AsyncWork14finishWorkGlooEv",
     .handler = finish,
     .needed_as = "AsyncWork::finishWorkGloo"},
    {.symbol = GLOO "9AsyncWork19finishWorkGlooErrorERKNSt15__exception_ptr13exception_ptrE",
     .handler = finish,
     .needed_as = "AsyncWork::finishWorkGlooError",
     .detail = "it failed"},
    {.symbol = "_ZN4c10d4Work" WAIT, .handler = wait_for_work, .needed_as = "Work::wait"},
    {.symbol = GLOO "8SendWork" WAIT, .handler = wait_for_work, .needed_as = "SendWork::wait"},
    {.symbol = GLOO "8RecvWork" WAIT, .handler = wait_for_work, .needed_as = "RecvWork::wait"},
    {.symbol = "_ZN4c10d4Work11isCompletedEv", .handler = poll_work},
    {.symbol = "_ZN4c10d7Reducer17finalize_backwardEv",
     .handler = finalize_backward,
     .needed_as = "Reducer::finalize_backward",
     .detail = "it goes on after the wait"},
    {.symbol = "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE",
     .handler = wait_for_future},
    {NULL},
};
