#include "sources/cuda/nccl_operations.h"

#include "common/scoped_lock.h"

#include <sys/param.h>

enum {
    MOST_QUEUED = 1 << 14,
    /* A short kernel can be reported before the thread that launched it has told of its plan. */
    HOLD_NS = 300000000,
    /* A plan's times are taken for lost if they are still missing this long after it has ended. */
    PATIENCE_NS = 2000000000,
    /* NCCL does not say how many channels a message has, so it has ended once they stay stopped. */
    QUIET_NS = 20000000,
    DRIFT_PARTS = 20000, /* the device's clock may lose one in so many */
};

struct plan_queue {
    struct plan *first;
    struct plan *last;
    size_t count;
};

struct nccl_communicator {
    struct nccl_member member;
    int device;
    bool has_channels;
    bool is_identified;
    bool is_closed;
    size_t plan_count;       /* it is freed once it is closed and has no plans */
    struct plan_queue plans; /* those that are certain to run, in their order */
    /* The least lead of CLOCK_MONOTONIC over the device's clock, since news always comes late. */
    int64_t lead_ns;
    int64_t lead_at_ns;
    struct nccl_communicator *next;
};

enum plan_timing {
    UNTIMED,
    BY_CHANNELS,
    BY_LAUNCH,
    BY_LAUNCH_UNLESS_CAPTURED,
    BY_NEXT_KERNEL,
};

struct channels {
    int expected;      /* by the collectives */
    bool has_messages; /* with other ranks, which add an unknown number */
    int started;
    int stopped;
    uint64_t start_ns;
    uint64_t end_ns;
    int64_t heard_ns;
};

struct plan {
    uint64_t number;
    struct nccl_communicator *communicator;
    struct nccl_transfers transfers;
    enum plan_timing timing;
    uint32_t launch; /* its correlation id, or 0 */
    bool is_repeat;
    bool has_kernel;
    struct nccl_run run; /* with the time at which it was heard, until better is known */
    struct channels channels;
    int64_t deadline_ns; /* for its times to come; 0 while it may still be running */
    struct plan_queue *queue;
    struct plan *previous;
    struct plan *next;
};

/* A kernel that has no plan so far. */
struct kernel {
    const struct nccl_kind *kind;
    uint32_t launch;
    bool is_symmetric;
    bool is_in_graph;
    struct nccl_run run;
    int64_t deadline_ns;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct nccl_communicator *communicators;
static struct map plans_by_number;
static struct map plans_by_launch;
static struct plan_queue captured_plans;
static struct plan_queue loose_plans; /* those that wait for the next kernel */
static ARRAY(struct kernel) held_kernels;
static uint64_t last_number;
static uint32_t latest_held_launch;
static int64_t known_lost_records;
static atomic_bool is_plugged_in;
static atomic_bool has_seen_kernel;
static atomic_bool has_stopped;

#define LOCKED \
    GUARD_SCOPE(); \
    SCOPED_LOCK(&lock)

static int64_t now_ns(void)
{
    return clock_system_ns(CLOCK_MONOTONIC);
}

static struct plan *find_plan(const struct map *map, uint64_t key)
{
    if (has_stopped)
        return NULL;
    return (struct plan *)(uintptr_t)map_get(map, key);
}

static void enqueue(struct plan_queue *queue, struct plan *plan)
{
    plan->queue = queue;
    plan->previous = queue->last;
    if (queue->last)
        queue->last->next = plan;
    else
        queue->first = plan;
    queue->last = plan;
    queue->count++;
}

static void dequeue(struct plan *plan)
{
    struct plan_queue *queue = plan->queue;
    if (plan->previous)
        plan->previous->next = plan->next;
    else
        queue->first = plan->next;
    if (plan->next)
        plan->next->previous = plan->previous;
    else
        queue->last = plan->previous;
    queue->count--;
}

static void discard(struct plan *plan)
{
    if (plan->queue)
        dequeue(plan);
    map_remove(&plans_by_number, plan->number);
    if (plan->launch)
        map_remove(&plans_by_launch, plan->launch);
    plan->communicator->plan_count--;
    nccl_transfers_free(&plan->transfers);
    free(plan);
}

static bool have_channels_stopped(const struct channels *channels)
{
    return channels->stopped == channels->started && channels->stopped >= channels->expected &&
           (channels->stopped || !channels->has_messages);
}

static bool has_ended(const struct plan *plan)
{
    if (plan->timing == BY_CHANNELS)
        return have_channels_stopped(&plan->channels);
    return plan->timing == UNTIMED || plan->has_kernel;
}

static bool is_due(const struct plan *plan, int64_t at_ns)
{
    if (!has_ended(plan))
        return plan->deadline_ns && at_ns >= plan->deadline_ns;
    return plan->timing != BY_CHANNELS || !plan->channels.has_messages ||
           at_ns - plan->channels.heard_ns >= QUIET_NS;
}

/* A communicator runs its plans in order, so this plan and all before it are over. */
static void set_deadlines(struct plan *plan)
{
    int64_t deadline_ns = now_ns() + PATIENCE_NS;
    for (; plan && !plan->deadline_ns; plan = plan->previous)
        plan->deadline_ns = deadline_ns;
}

static void take_times_of_channels(struct plan *plan)
{
    const struct channels *channels = &plan->channels;
    struct clock_pair now = clock_read_pair();
    struct clock_map to_ticks = {.ticks = now.ns - plan->communicator->lead_ns,
                                 .ns = now.ticks,
                                 .ns_per_tick = 1 / clock_pairs_ns_per_tick(spool->first, now)};
    /* The lead is only an estimate, whose changes must not reorder the plans. */
    plan->run.start_ticks = MAX(clock_map_apply(&to_ticks, (int64_t)channels->start_ns),
                                plan->communicator->member.free_ticks);
    plan->run.end_ticks = now.ticks;
    if (channels->stopped >= channels->started)
        plan->run.end_ticks = clock_map_apply(&to_ticks, (int64_t)channels->end_ns);
}

static void record(struct plan *plan)
{
    if (plan->timing == BY_CHANNELS && plan->channels.started)
        take_times_of_channels(plan);
    nccl_transfers_write(&plan->transfers, &plan->communicator->member, &plan->run);
    discard(plan);
}

static void give_kernel(struct plan *plan, const struct nccl_run *run)
{
    struct origin origin = plan->timing == BY_NEXT_KERNEL ? run->origin : plan->run.origin;
    plan->run = *run;
    plan->run.origin = origin;
    plan->has_kernel = true;
    if (plan->timing == BY_LAUNCH) {
        set_deadlines(plan);
        return;
    }
    nccl_transfers_count(&plan->transfers, &plan->communicator->member);
    record(plan);
}

static struct plan *loose_plan_for(const struct kernel *kernel)
{
    /* A symmetric kernel needs no proxy, so it has no host function. */
    if (kernel->is_symmetric)
        return NULL;
    for (struct plan *plan = loose_plans.first; plan; plan = plan->next) {
        bool is_on_device = plan->run.device < 0 || plan->run.device == kernel->run.device;
        if (plan->run.start_ticks > kernel->run.end_ticks)
            break;
        if (is_on_device && (kernel->is_in_graph || !plan->is_repeat) &&
            nccl_transfers_fit(&plan->transfers, kernel->kind))
            return plan;
    }
    return NULL;
}

static void settle_kernel(const struct kernel *kernel)
{
    struct plan *plan = loose_plan_for(kernel);
    if (plan && (!kernel->is_in_graph || plan->communicator->has_channels)) {
        give_kernel(plan, &kernel->run);
        return;
    }
    if (plan)
        discard(plan);
    nccl_transfers_write_kernel(kernel->kind, &kernel->run);
}

static void drop_held_kernels(size_t first, size_t count)
{
    held_kernels.count -= count;
    memmove(held_kernels.items + first, held_kernels.items + first + count,
            (held_kernels.count - first) * sizeof *held_kernels.items);
}

/* Once a record is lost, the next kernel may not be the one that a loose plan waits for. */
static void forget_loose_plans_after_loss(void)
{
    if (known_lost_records == spool->lost_device_records)
        return;
    known_lost_records = spool->lost_device_records;
    while (loose_plans.first) {
        if (!loose_plans.first->is_repeat)
            spool_note(SHORTFALL_ORDER_LOST);
        discard(loose_plans.first);
    }
}

static void settle_held_kernels(int64_t at_ns)
{
    forget_loose_plans_after_loss();
    size_t count = 0;
    while (count < held_kernels.count && held_kernels.items[count].deadline_ns <= at_ns)
        settle_kernel(&held_kernels.items[count++]);
    if (count)
        drop_held_kernels(0, count);
}

/* The spool keeps the oldest plan that may still be running, in case the job hangs in it. */
static void note_pending(void)
{
    const struct plan *oldest = NULL;
    for (const struct nccl_communicator *each = communicators; each; each = each->next) {
        const struct plan *plan = each->plans.first;
        while (plan && (has_ended(plan) || plan->deadline_ns))
            plan = plan->next;
        if (plan && (!oldest || plan->number < oldest->number))
            oldest = plan;
    }
    if (oldest)
        nccl_transfers_set_pending(&oldest->transfers, &oldest->communicator->member,
                                   oldest->run.device);
    else
        nccl_transfers_set_pending(NULL, NULL, -1);
}

static void record_due_plans(struct nccl_communicator *communicator, int64_t at_ns)
{
    const struct plan_queue *plans = &communicator->plans;
    bool expects_kernels = api_calls_are_followed();
    struct plan *plan = plans->first;
    while (plan && (is_due(plan, at_ns) || plans->count > MOST_QUEUED ||
                    (plan->timing == BY_LAUNCH && !expects_kernels))) {
        struct plan *next = plan->next;
        record(plan);
        plan = next;
    }
}

static void record_due(int64_t at_ns)
{
    settle_held_kernels(at_ns);
    while (captured_plans.first && captured_plans.first->deadline_ns <= at_ns)
        discard(captured_plans.first);
    for (struct nccl_communicator **link = &communicators; *link;) {
        struct nccl_communicator *each = *link;
        record_due_plans(each, at_ns);
        if (!each->is_closed || each->plan_count) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        nccl_transfers_leave(&each->member);
        free(each);
    }
}

struct nccl_communicator *nccl_operations_open(int device, bool has_channels)
{
    LOCKED;
    if (has_stopped || !recorder_start())
        return NULL;
    struct nccl_communicator *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (struct nccl_communicator){
        .device = device, .has_channels = has_channels, .next = communicators};
    communicators = made;
    is_plugged_in = true;
    return made;
}

void nccl_operations_identify(struct nccl_communicator *communicator,
                              const struct nccl_identity *identity)
{
    LOCKED;
    if (has_stopped || communicator->is_identified)
        return;
    nccl_transfers_join(&communicator->member, identity);
    communicator->is_identified = true;
}

/* CUPTI may report the communicator's last kernels after this. */
void nccl_operations_close(struct nccl_communicator *communicator)
{
    LOCKED;
    if (has_stopped)
        return;
    communicator->is_closed = true;
    set_deadlines(communicator->plans.last);
    record_due(now_ns());
    note_pending();
}

bool nccl_operations_are_heard(void)
{
    return is_plugged_in;
}

/* If CUPTI was tried and failed, its session has said why. */
static void note_lack_of_cupti(void)
{
    if (spool->shortfalls & SHORTFALL_GPU_UNSEEN)
        return;
    spool_note(SHORTFALL_GPU_UNSEEN);
    if (spool->rank <= 0)
        text_say("NCCL or RCCL runs without CUPTI, so GPU work is not recorded");
}

static void choose_timing(struct plan *plan)
{
    struct kernel_launch launch;
    if (!api_calls_are_followed()) {
        plan->timing = plan->communicator->has_channels ? BY_CHANNELS : UNTIMED;
        plan->run.origin = api_calls_origin();
    } else if (api_calls_take_launch(&launch)) {
        plan->timing = launch.may_be_captured ? BY_LAUNCH_UNLESS_CAPTURED : BY_LAUNCH;
        plan->run.origin = launch.origin;
        plan->launch = launch.correlation;
    } else {
        plan->timing = BY_NEXT_KERNEL;
    }
}

uint64_t nccl_operations_begin_plan(struct nccl_communicator *communicator, bool is_repeat)
{
    if (has_stopped)
        return 0;
    int64_t now_ticks = clock_ticks();
    struct plan heard = {
        .communicator = communicator,
        .is_repeat = is_repeat,
        .run = {.device = communicator->device, .start_ticks = now_ticks, .end_ticks = now_ticks}};
    choose_timing(&heard);
    LOCKED;
    if (has_stopped)
        return 0;
    struct plan *plan = malloc(sizeof *plan);
    if (!plan)
        return 0;
    *plan = heard;
    plan->number = ++last_number;
    if (!map_put(&plans_by_number, plan->number, (uintptr_t)plan)) {
        free(plan);
        return 0;
    }
    communicator->plan_count++;
    if (plan->timing == UNTIMED || plan->timing == BY_CHANNELS)
        note_lack_of_cupti();
    return plan->number;
}

void nccl_operations_add(uint64_t number, const struct nccl_issue *issue)
{
    LOCKED;
    struct plan *plan = find_plan(&plans_by_number, number);
    if (!plan)
        return;
    const struct nccl_member *member = &plan->communicator->member;
    if (!nccl_transfers_add(&plan->transfers, member, issue))
        spool_note(SHORTFALL_ORDER_LOST);
    plan->channels.expected += issue->channels;
    /* A message to oneself has no channel events. */
    if (!issue->algorithm && issue->peer != member->group.rank)
        plan->channels.has_messages = true;
}

static void await_launch(struct plan *plan)
{
    /* Correlation ids rise, so the search is needed only if the kernel has overtaken its plan. */
    bool may_be_held = (int32_t)(latest_held_launch - plan->launch) >= 0;
    for (size_t i = held_kernels.count; may_be_held && i > 0; i--) {
        if (held_kernels.items[i - 1].launch == plan->launch) {
            give_kernel(plan, &held_kernels.items[i - 1].run);
            drop_held_kernels(i - 1, 1);
            return;
        }
    }
    map_put(&plans_by_launch, plan->launch, (uintptr_t)plan);
}

void nccl_operations_end_plan(uint64_t number)
{
    LOCKED;
    struct plan *plan = find_plan(&plans_by_number, number);
    if (!plan || plan->queue)
        return;
    if (!plan->transfers.details.count) {
        discard(plan);
        return;
    }
    int64_t at_ns = now_ns();
    if (plan->timing == BY_NEXT_KERNEL) {
        if (loose_plans.count == MOST_QUEUED)
            discard(loose_plans.first);
        enqueue(&loose_plans, plan);
    } else if (plan->timing == BY_LAUNCH_UNLESS_CAPTURED) {
        plan->deadline_ns = at_ns + PATIENCE_NS;
        enqueue(&captured_plans, plan);
    } else {
        nccl_transfers_count(&plan->transfers, &plan->communicator->member);
        enqueue(&plan->communicator->plans, plan);
    }
    if (plan->launch)
        await_launch(plan);
    record_due(at_ns);
    note_pending();
}

void nccl_operations_note_channel(uint64_t number, bool is_stop, uint64_t device_ns)
{
    int64_t at_ns = now_ns();
    LOCKED;
    struct plan *plan = find_plan(&plans_by_number, number);
    if (!plan || plan->timing != BY_CHANNELS)
        return;
    struct nccl_communicator *communicator = plan->communicator;
    int64_t lead_ns = at_ns - (int64_t)device_ns;
    int64_t most_ns = communicator->lead_ns + (at_ns - communicator->lead_at_ns) / DRIFT_PARTS;
    if (communicator->lead_at_ns)
        lead_ns = MIN(most_ns, lead_ns);
    communicator->lead_ns = lead_ns;
    communicator->lead_at_ns = at_ns;
    struct channels *channels = &plan->channels;
    channels->heard_ns = at_ns;
    if (!is_stop) {
        if (!channels->started || device_ns < channels->start_ns)
            channels->start_ns = device_ns;
        channels->started++;
        set_deadlines(plan->previous);
    } else {
        channels->end_ns = MAX(channels->end_ns, device_ns);
        channels->stopped++;
        record_due(at_ns);
    }
    note_pending();
}

static void note_lack_of_plugin(void)
{
    if (spool->shortfalls & SHORTFALL_NCCL_BY_KERNELS)
        return;
    spool_note(SHORTFALL_NCCL_BY_KERNELS);
    if (spool->rank > 0)
        return;
    const char *cause = "this NCCL is older than 2.24";
    if (secure_getenv("NCCL_PROFILER_PLUGIN"))
        cause = "NCCL_PROFILER_PLUGIN gives NCCL another plugin";
    text_say("%s, so only its kernels are timed, and they are not matched across ranks", cause);
}

void nccl_operations_note_kernel(const char *symbol, const struct issuer *issuer,
                                 const struct nccl_run *run)
{
    LOCKED;
    if (has_stopped)
        return;
    has_seen_kernel = true;
    struct plan *plan = find_plan(&plans_by_launch, issuer->correlation);
    if (plan) {
        give_kernel(plan, run);
        return;
    }
    struct kernel kernel = {.kind = nccl_transfers_kind_of(symbol),
                            .launch = issuer->correlation,
                            .is_symmetric = strstr(symbol, "ncclSym") != NULL,
                            .is_in_graph = issuer->is_graph,
                            .run = *run,
                            .deadline_ns = now_ns() + HOLD_NS};
    if (!is_plugged_in)
        note_lack_of_plugin();
    if (!held_kernels.count || (int32_t)(kernel.launch - latest_held_launch) > 0)
        latest_held_launch = kernel.launch;
    if (!is_plugged_in || !ARRAY_PUSH(held_kernels, kernel))
        settle_kernel(&kernel);
}

void nccl_operations_flush(bool for_good)
{
    if (!is_plugged_in)
        return;
    LOCKED;
    if (has_stopped)
        return;
    record_due(for_good ? INT64_MAX : now_ns());
    /* What is still running stays noted as pending. */
    note_pending();
    if (!for_good)
        return;
    for (struct nccl_communicator *each = communicators; each; each = each->next)
        set_deadlines(each->plans.last);
    record_due(INT64_MAX);
    has_stopped = true;
}

void nccl_operations_leave_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (is_plugged_in || has_seen_kernel)
        has_stopped = true;
}
