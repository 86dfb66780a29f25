/*
 * This is a double of libnccl.so.2 or, with WITHOUT_CUDA, of a librccl.so.1 that launches nothing.
 * Ranks meet in a file, and move no data. A kernel takes 1 ns for 10 bytes once all have arrived.
 * In a communicator of more than MOST_RANKS, nobody is waited for. Paths in comments are under
 * NCCL's src.
 *
 *   DOUBLE_NCCL       the release to follow, such as 2.27.5
 *   DOUBLE_NETWORK    each plan needs the proxy, as it does between nodes
 *   DOUBLE_SYMMETRIC  an all-gather runs as a symmetric kernel
 */
#include "double.h"
#include "nccl_double_abi.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_RANKS = 4, MOST_PLANS = 4096, CHANNELS = 2, BYTES_PER_NS = 10 };
/* A group that exceeds a kernel's budget is split (enqueue.cc of 2.27.5, ncclLaunchPrepare). */
enum { TASKS_PER_PLAN = 1500 };
/* The device's own clock has nothing to do with the host's. */
#define DEVICE_LEAD_NS UINT64_C(123456789012345)

typedef struct {
    char text[128];
} unique_id;

struct communicator {
    int size;
    int rank;
    int meetings;
    uint64_t hash;
    _Atomic uint64_t (*starts_ns)[MOST_RANKS];
    void *context;
};

struct task {
    const char *function;
    const char *kernel;
    size_t count;
    int peer; /* or the root */
    bool is_message;
    bool is_unreported;
    void *handle;
};

struct plan {
    struct communicator *communicator;
    CUstream stream;
    void *group_handle;
    int meeting; /* -1 if it waits for nobody */
    struct work work;
    struct plan *next;
    int task_count;
    struct task tasks[TASKS_PER_PLAN];
};

int double_nccl_mask;
static int release;
static int plugin_version;
static const struct profiler *plugin;
static _Thread_local struct plan *open_plans;
static _Thread_local int group_depth;

static void read_release(void)
{
    const char *text = getenv("DOUBLE_NCCL") ?: "2.27.5";
    release = 0;
    for (char *end = NULL; *text; text = *end ? end + 1 : end)
        release = 100 * release + (int)strtol(text, &end, 10);
}

/*
 * The newest version that both sides have is taken (plugin/profiler.cc of 2.27.5). 2.24.3 loads
 * version 2 (misc/profiler.cc), 2.26.2 version 3, and from 2.28 on newer ones are tried first.
 */
static void load_plugin(void)
{
    const char *path = NULL;
    if (release >= 22300)
        path = getenv("NCCL_PROFILER_PLUGIN");
    void *library = NULL;
    if (path)
        library = dlopen(path, RTLD_NOW);
    static const int first_releases[] = {[1] = 22300, 22400, 22600, 22700, 22800, 22900};
    for (int version = 6; library && !plugin && version >= 1; version--) {
        char name[32];
        snprintf(name, sizeof name, "ncclProfiler_v%d", version);
        if (release >= first_releases[version])
            plugin = dlsym(library, name);
        plugin_version = version;
    }
}

int ncclGetUniqueId(unique_id *id)
{
    snprintf(id->text, sizeof id->text, "%llu", (unsigned long long)double_now_ns());
    return 0;
}

int ncclCommInitRank(struct communicator **made, int size, unique_id id, int rank)
{
    read_release();
    /* Each communicator asks for this (graph/topo.cc of 2.18.1 to 2.30.7). No file is expected. */
    if (getenv("NCCL_TOPO_FILE"))
        return 1;
    load_plugin();
    char name[160];
    snprintf(name, sizeof name, "%s.nccl", id.text);
    size_t bytes = sizeof(uint64_t[MOST_PLANS][MOST_RANKS]);
    int file = open(name, O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, (off_t)bytes) != 0 || !(*made = malloc(sizeof **made)))
        return 1;
    struct communicator *communicator = *made;
    *communicator = (struct communicator){
        .size = size,
        .rank = rank,
        .hash = strtoull(id.text, NULL, 10),
        .starts_ns = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)};
    close(file);
    if (!plugin)
        return 0;
    if (plugin_version < 4)
        return plugin->init_before_v4(&communicator->context, &double_nccl_mask);
    return plugin->init(&communicator->context, &double_nccl_mask, NULL, communicator->hash, 1,
                        size, rank, NULL);
}

int ncclCommDestroy(struct communicator *communicator)
{
    if (!plugin)
        return 0;
    return plugin->finalize(communicator->context);
}

/* All data is ncclFloat32. */
#define DESCRIBE(description, plan, task) \
    do { \
        (description).parent = (plan)->group_handle; \
        (description).rank = (plan)->communicator->rank; \
        (description).type = (task)->is_message ? ON_MESSAGE : ON_COLLECTIVE; \
        if ((task)->is_message) { \
            (description).message.function = (task)->function; \
            (description).message.datatype = "ncclFloat32"; \
            (description).message.count = (task)->count; \
            (description).message.peer = (task)->peer; \
        } else { \
            (description).collective.function = (task)->function; \
            (description).collective.datatype = "ncclFloat32"; \
            (description).collective.count = (task)->count; \
            (description).collective.root = (task)->peer; \
            (description).collective.channels = CHANNELS; \
            (description).collective.algorithm = "RING"; \
            (description).collective.protocol = "LL"; \
        } \
    } while (0)

static void report_task(const struct plan *plan, struct task *task)
{
    const struct communicator *communicator = plan->communicator;
    description_v2 v2 = {.collective.hash = communicator->hash};
    description_v3 v3 = {.collective.hash = communicator->hash};
    description_v4 v4 = {0};
    DESCRIBE(v2, plan, task);
    DESCRIBE(v3, plan, task);
    DESCRIBE(v4, plan, task);
    void *by_version[] = {[2] = &v2, &v3, &v4};
    plugin->start(communicator->context, &task->handle, by_version[plugin_version]);
}

/* Reports a plan as hostStreamPlanTask does (enqueue.cc of 2.24.3 to 2.30.7). */
static void *report(void *argument)
{
    struct plan *plan = argument;
    bool is_wanted = false;
    for (int i = 0; i < plan->task_count; i++)
        is_wanted |= plugin && double_nccl_mask && !plan->tasks[i].is_unreported;
    if (!is_wanted)
        return NULL;
    plugin->start(plan->communicator->context, &plan->group_handle,
                  &(description_v2){.type = ON_GROUP});
    /* 2.27.5 reports no task without this handle, and 2.28.9 does (plugin/profiler.cc). */
    if (!plan->group_handle && release < 22800)
        return NULL;
    for (struct task *task = plan->tasks; task < plan->tasks + plan->task_count; task++)
        if (!task->is_unreported &&
            double_nccl_mask & (task->is_message ? ON_MESSAGE : ON_COLLECTIVE))
            report_task(plan, task);
    for (int i = 0; i < plan->task_count; i++)
        if (plan->tasks[i].handle)
            plugin->stop(plan->tasks[i].handle);
    if (plan->group_handle)
        plugin->stop(plan->group_handle);
    return NULL;
}

#ifdef WITHOUT_CUDA
static void launch(struct plan *plan)
{
    report(plan);
    free(plan);
}
#else
static struct plan *captured_plans;

/* A message to oneself has no proxy operation (enqueue.cc of 2.27.5, addP2pToPlan). */
static bool is_local(const struct plan *plan, const struct task *task)
{
    return task->is_message && task->peer == plan->communicator->rank;
}

static bool has_remote_task(const struct plan *plan)
{
    for (int i = 0; i < plan->task_count; i++)
        if (!is_local(plan, &plan->tasks[i]))
            return true;
    return false;
}

/* NCCL's proxy thread tells of each channel (transport/profiler.cc of 2.27.5). */
static void report_channels(const struct plan *plan, void *handles[][CHANNELS], bool is_stop)
{
    for (int i = 0; i < plan->task_count && double_nccl_mask & ON_CHANNEL; i++) {
        const struct task *task = &plan->tasks[i];
        for (int channel = 0; channel < CHANNELS && task->handle && !is_local(plan, task);
             channel++) {
            if (is_stop) {
                plugin->record_state(handles[i][channel], CHANNEL_STOP,
                                     &(uint64_t){plan->work.end_ns + DEVICE_LEAD_NS});
                plugin->stop(handles[i][channel]);
                continue;
            }
            description_v4 start = {
                .type = ON_CHANNEL,
                .parent = task->handle,
                .channel = {(uint8_t)channel, plan->work.start_ns + DEVICE_LEAD_NS}};
            plugin->start(plan->communicator->context, &handles[i][channel], &start);
        }
    }
}

/* Returns when the last rank's kernel starts. */
static uint64_t meet(const struct plan *plan)
{
    uint64_t last_ns = plan->work.start_ns;
    if (plan->meeting < 0)
        return last_ns;
    _Atomic uint64_t *starts_ns = plan->communicator->starts_ns[plan->meeting];
    starts_ns[plan->communicator->rank] = last_ns;
    for (int rank = 0; rank < plan->communicator->size; rank++) {
        while (!starts_ns[rank])
            usleep(50);
        if (starts_ns[rank] > last_ns)
            last_ns = starts_ns[rank];
    }
    return last_ns;
}

static void *run(void *argument)
{
    struct plan *plan = argument;
    struct work *work = &plan->work;
    void *channels[TASKS_PER_PLAN][CHANNELS] = {{NULL}};
    if (double_nccl_mask & ON_CHANNEL)
        double_wait_until(work->start_ns);
    report_channels(plan, channels, false);
    work->end_ns += meet(plan);
    plan->stream->free_ns = work->end_ns;
    double_wait_until(work->end_ns);
    report_channels(plan, channels, true);
    if (double_tool.on_work)
        double_tool.on_work(work);
    free(plan);
    return NULL;
}

/* The driver runs host functions on a thread of its own. */
static void report_from_host_function(struct plan *plan)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, report, plan) == 0)
        pthread_join(thread, NULL);
}

/* The driver's double has no host nodes, so a program calls this before it replays its graph. */
void double_nccl_run_host_nodes(void)
{
    for (struct plan *plan = captured_plans; plan; plan = plan->next)
        report_from_host_function(plan);
}

/* A captured kernel waits for no other rank. */
static void capture(struct plan *plan, bool has_host_function)
{
    static uint64_t unused_counter;
    cuLaunchKernel((CUfunction)plan->work.name, 1, 1, 1, 1, 1, 1, 0, plan->stream,
                   (void *[]){&plan->work.end_ns, &(uint64_t *){&unused_counter}}, NULL);
    if (has_host_function) {
        struct plan **link = &captured_plans;
        while (*link)
            link = &(*link)->next;
        *link = plan;
        return;
    }
    /* 2.26.2 does not report such a plan at all (enqueue.cc, ncclLaunchKernelAfter_NoCuda). */
    if (release >= 22700)
        report(plan);
    free(plan);
}

/*
 * A plan is reported just after its launch, by the same thread (group.cc of 2.30.7, doLaunches). If
 * it needs the proxy and is captured, behind a graph or under CUDA_LAUNCH_BLOCKING, a host function
 * reports it before the kernel runs (enqueue.cc of 2.27.5, ncclLaunchPrepare).
 */
static void launch(struct plan *plan)
{
    struct communicator *communicator = plan->communicator;
    CUstream stream = plan->stream;
    plan->work = (struct work){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                               .name = plan->tasks[0].kernel,
                               .stream = stream->id};
    for (int i = 0; i < plan->task_count; i++)
        plan->work.end_ns += 4 * plan->tasks[i].count / BYTES_PER_NS;
    bool is_remote = has_remote_task(plan);
    bool needs_proxy = is_remote && (getenv("DOUBLE_NETWORK") || double_nccl_mask & ON_CHANNEL);
    if (stream->capture) {
        capture(plan, needs_proxy);
        return;
    }
    bool has_host_function = needs_proxy && (captured_plans || getenv("CUDA_LAUNCH_BLOCKING"));
    if (has_host_function)
        report_from_host_function(plan);
    plan->work.correlation = double_enter(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    plan->work.start_ns = double_next_start_ns(stream);
    double_leave(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, plan->work.correlation);
    if (!has_host_function)
        report(plan);
    if (is_remote && communicator->size <= MOST_RANKS)
        plan->meeting = communicator->meetings++;
    else
        plan->meeting = -1;
    stream->is_blocked = pthread_create(&stream->blocker, NULL, run, plan) == 0;
}
#endif

int ncclGroupStart(void)
{
    group_depth++;
    return 0;
}

int ncclGroupEnd(void)
{
    group_depth--;
    while (!group_depth && open_plans) {
        struct plan *plan = open_plans;
        open_plans = plan->next;
        plan->next = NULL;
        launch(plan);
    }
    return 0;
}

static int add_task(struct communicator *communicator, CUstream stream, struct task task)
{
    /* These collectives get no plan (enqueue.cc of 2.24.3 to 2.30.7, taskAppend). */
    if (!task.is_message && (!task.count || communicator->size == 1))
        return 0;
    struct plan **link = &open_plans;
    while (*link &&
           ((*link)->communicator != communicator || (*link)->task_count == TASKS_PER_PLAN))
        link = &(*link)->next;
    if (!*link)
        *link = calloc(1, sizeof **link);
    struct plan *plan = *link;
    if (!plan)
        return 1;
    plan->communicator = communicator;
    plan->stream = stream;
    plan->tasks[plan->task_count++] = task;
    ncclGroupStart();
    return ncclGroupEnd();
}

int ncclAllReduce(const void *sent, const void *received, size_t count, int datatype, int reduction,
                  struct communicator *communicator, CUstream stream)
{
    (void)sent, (void)received, (void)datatype, (void)reduction;
    return add_task(communicator, stream,
                    (struct task){.function = "AllReduce",
                                  .kernel = "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
                                  .count = count});
}

int ncclReduceScatter(const void *sent, const void *received, size_t count, int datatype,
                      int reduction, struct communicator *communicator, CUstream stream)
{
    (void)sent, (void)received, (void)datatype, (void)reduction;
    struct task task = {.function = "ReduceScatter",
                        .kernel = "ncclDevKernel_ReduceScatter_Sum_f32_RING_LL",
                        .count = count};
    return add_task(communicator, stream, task);
}

/*
 * A symmetric kernel's task is not in its plan's queue, so it is not reported (enqueue.cc of
 * 2.27.5, scheduler/symmetric_sched.cc of 2.28.9 to 2.30.7).
 */
int ncclAllGather(const void *sent, const void *received, size_t count, int datatype,
                  struct communicator *communicator, CUstream stream)
{
    (void)sent, (void)received, (void)datatype;
    struct task task = {
        .function = "AllGather", .kernel = "ncclDevKernel_AllGather_RING_LL", .count = count};
    if (getenv("DOUBLE_SYMMETRIC") && release >= 22700) {
        if (release < 22800)
            task.kernel = "ncclSymDevKernel_AllGather_LL";
        else
            task.kernel = "ncclSymkDevKernel_AllGather_LL";
        task.is_unreported = true;
    }
    return add_task(communicator, stream, task);
}

/* From 2.29.2 on, its task is made anew without the mask (enqueue.cc, ncclPrepareTasks). */
int ncclBroadcast(const void *sent, const void *received, size_t count, int datatype, int root,
                  struct communicator *communicator, CUstream stream)
{
    (void)sent, (void)received, (void)datatype;
    return add_task(communicator, stream,
                    (struct task){.function = "Broadcast",
                                  .kernel = "ncclDevKernel_Broadcast_RING_LL",
                                  .count = count,
                                  .peer = root,
                                  .is_unreported = release >= 22902});
}

int ncclSend(const void *buffer, size_t count, int datatype, int peer,
             struct communicator *communicator, CUstream stream)
{
    (void)buffer, (void)datatype;
    return add_task(communicator, stream,
                    (struct task){.function = "Send",
                                  .kernel = "ncclDevKernel_SendRecv",
                                  .count = count,
                                  .peer = peer,
                                  .is_message = true});
}

int ncclRecv(const void *buffer, size_t count, int datatype, int peer,
             struct communicator *communicator, CUstream stream)
{
    (void)buffer, (void)datatype;
    return add_task(communicator, stream,
                    (struct task){.function = "Recv",
                                  .kernel = "ncclDevKernel_SendRecv",
                                  .count = count,
                                  .peer = peer,
                                  .is_message = true});
}
