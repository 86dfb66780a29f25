/*
 * libnccl.so.2. Ranks meet in a file, and move no data. An operation takes 1 ns for 10 bytes once
 * all have arrived. It uses our own declarations of the plugin, since no package has NCCL's.
 * DOUBLE_OLD_NCCL makes it ignore plugins.
 */
#include "double.h"
#include "sources/cuda/nccl_abi.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_RANKS = 4, MOST_OPERATIONS = 4096, CHANNELS = 2, BYTES_PER_NS = 10 };
/* The device's own clock has nothing to do with the host's. */
#define DEVICE_LEAD_NS UINT64_C(123456789012345)

typedef struct {
    char text[128];
} unique_id;

struct communicator {
    int size, rank, count;
    _Atomic uint64_t (*starts_ns)[MOST_RANKS];
    void *context;
};

struct operation {
    struct communicator *communicator;
    CUstream stream;
    int number;
    void *handle;
    struct work work;
};

static const struct nccl_plugin *plugin;

int ncclGetUniqueId(unique_id *id)
{
    snprintf(id->text, sizeof id->text, "%llu", (unsigned long long)double_now_ns());
    return 0;
}

int ncclCommInitRank(struct communicator **made, int size, unique_id id, int rank)
{
    const char *path = getenv("DOUBLE_OLD_NCCL") ? NULL : getenv("NCCL_PROFILER_PLUGIN");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    plugin = library ? dlsym(library, "ncclProfiler_v4") : NULL;
    char name[160];
    snprintf(name, sizeof name, "%s.nccl", id.text);
    size_t bytes = sizeof(uint64_t[MOST_OPERATIONS][MOST_RANKS]);
    int file = open(name, O_RDWR | O_CREAT, 0600), wanted = 0;
    if (file < 0 || ftruncate(file, (off_t)bytes) != 0 || !(*made = malloc(sizeof **made)))
        return 1;
    **made = (struct communicator){size, rank, 0,
                                   mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)};
    close(file);
    return plugin ? plugin->open(&(*made)->context, &wanted, NULL, strtoull(id.text, NULL, 10), 1,
                                 size, rank, NULL)
                  : 0;
}

int ncclCommDestroy(struct communicator *communicator)
{
    return plugin ? plugin->close(communicator->context) : 0;
}

/* As NCCL's proxy thread does, it tells the plugin of each channel. */
static void *run(void *argument)
{
    struct operation *operation = argument;
    struct communicator *communicator = operation->communicator;
    struct work *work = &operation->work;
    void *channels[CHANNELS] = {NULL};
    communicator->starts_ns[operation->number][communicator->rank] = work->start_ns;
    double_wait_until(work->start_ns);
    for (int i = 0; i < CHANNELS && plugin; i++)
        plugin->start_event(
            communicator->context, &channels[i],
            &(struct nccl_event){EVENT_CHANNEL, operation->handle,
                                 .channel = {(uint8_t)i, work->start_ns + DEVICE_LEAD_NS}});
    uint64_t last_ns = 0;
    for (int rank = 0; rank < communicator->size; rank++) {
        while (!communicator->starts_ns[operation->number][rank])
            usleep(50);
        if (communicator->starts_ns[operation->number][rank] > last_ns)
            last_ns = communicator->starts_ns[operation->number][rank];
    }
    operation->stream->free_ns = work->end_ns += last_ns;
    double_wait_until(work->end_ns);
    for (int i = 0; i < CHANNELS && plugin; i++) {
        plugin->note_state(channels[i], STATE_CHANNEL_STOPPED,
                           &(uint64_t){work->end_ns + DEVICE_LEAD_NS});
        plugin->stop_event(channels[i]);
    }
    if (double_tool.on_work)
        double_tool.on_work(work);
    free(operation);
    return NULL;
}

static int issue(struct communicator *communicator, CUstream stream, const char *kernel,
                 size_t count, const struct nccl_event *event)
{
    struct operation *operation = malloc(sizeof *operation);
    if (!operation)
        return 1;
    uint32_t correlation = double_enter(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    uint64_t start_ns = double_next_start_ns(stream);
    double_leave(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, correlation);
    *operation = (struct operation){communicator,
                                    stream,
                                    communicator->count++,
                                    NULL,
                                    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, kernel, start_ns,
                                     4 * count / BYTES_PER_NS, 0, stream->id, correlation}};
    if (plugin) {
        plugin->start_event(communicator->context, &operation->handle, event);
        plugin->stop_event(operation->handle);
    }
    stream->is_blocked = true;
    return pthread_create(&stream->blocker, NULL, run, operation);
}

/* All data is ncclFloat32. */
#define COLLECTIVE(what) \
    (void)sent, (void)received, (void)datatype; \
    return issue(communicator, stream, "ncclDevKernel_" what "_RING_LL", count, \
                 &(struct nccl_event){EVENT_COLLECTIVE, .collective = {.name = (what), \
                                                                       .count = count, \
                                                                       .datatype = "ncclFloat32", \
                                                                       CHANNELS, \
                                                                       .algorithm = "Ring", \
                                                                       "LL"}})
#define MESSAGE(what) \
    (void)buffer, (void)datatype; \
    return issue( \
        communicator, stream, "ncclDevKernel_SendRecv", count, \
        &(struct nccl_event){EVENT_MESSAGE, .message = {what, NULL, "ncclFloat32", count, peer}})

int ncclAllReduce(const void *sent, const void *received, size_t count, int datatype, int reduction,
                  struct communicator *communicator, CUstream stream)
{
    (void)reduction;
    COLLECTIVE("AllReduce");
}

int ncclAllGather(const void *sent, const void *received, size_t count, int datatype,
                  struct communicator *communicator, CUstream stream)
{
    COLLECTIVE("AllGather");
}

int ncclSend(const void *buffer, size_t count, int datatype, int peer,
             struct communicator *communicator, CUstream stream)
{
    MESSAGE("Send");
}

int ncclRecv(const void *buffer, size_t count, int datatype, int peer,
             struct communicator *communicator, CUstream stream)
{
    MESSAGE("Recv");
}
