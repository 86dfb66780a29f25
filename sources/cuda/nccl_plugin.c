/* NCCL's profiler plugin. A handle is an operation's number, so a stale one does no harm. */
#include "lib/loader/loaded_objects.h"
#include "lib/process/guard.h"
#include "sources/cuda/nccl_abi.h"
#include "sources/cuda/nccl_operations.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>

/* NCCL has made the communicator's device the current one. */
static int current_device(void)
{
    GUARD_SCOPE();
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    int (*get_device)(int *) = driver ? (int (*)(int *))dlsym(driver, "cuCtxGetDevice") : NULL;
    int device = -1;
    if (get_device && get_device(&device) != 0)
        device = -1;
    if (driver)
        dlclose(driver);
    return device;
}

static int open_communicator(void **context, int *wanted_events, const char *name, uint64_t hash,
                             int nodes, int size, int rank, void *log)
{
    (void)nodes, (void)log;
    *context = nccl_operations_open(name, hash, size, rank, current_device());
    /* The mask is one for all communicators. */
    if (*context)
        *wanted_events = EVENT_COLLECTIVE | EVENT_MESSAGE | EVENT_CHANNEL;
    return 0;
}

/* From a name such as ncclBfloat16. Some versions call the unsigned byte "Unknown". */
static int64_t bytes_of(size_t count, const char *datatype)
{
    while (datatype && *datatype && !isdigit((unsigned char)*datatype))
        datatype++;
    long bits = datatype ? strtol(datatype, NULL, 10) : 0;
    return (int64_t)count * (bits > 8 ? bits / 8 : 1);
}

static int start_event(void *context, void **handle, const struct nccl_event *event)
{
    uint64_t number = 0;
    if (context && event->type == EVENT_COLLECTIVE)
        number = nccl_operations_issue(
            context,
            &(struct nccl_issue){event->collective.name, event->collective.algorithm,
                                 event->collective.protocol, event->collective.root,
                                 event->collective.channels,
                                 bytes_of(event->collective.count, event->collective.datatype)});
    else if (context && event->type == EVENT_MESSAGE)
        number = nccl_operations_issue(
            context,
            &(struct nccl_issue){event->message.name, .peer = event->message.peer,
                                 .bytes = bytes_of(event->message.count, event->message.datatype)});
    else if (event->type == EVENT_CHANNEL)
        nccl_operations_note_channel(number = (uintptr_t)event->parent, false,
                                     event->channel.device_ns);
    *handle = (void *)(uintptr_t)number;
    return 0;
}

/* For an operation, this means only that it has been enqueued. */
static int stop_event(void *handle)
{
    (void)handle;
    return 0;
}

static int note_state(void *handle, int state, const uint64_t *device_ns)
{
    if (state == STATE_CHANNEL_STOPPED && device_ns)
        nccl_operations_note_channel((uintptr_t)handle, true, *device_ns);
    return 0;
}

static int close_communicator(void *context)
{
    if (context)
        nccl_operations_close(context);
    return 0;
}

EXPORTED const struct nccl_plugin ncclProfiler_v4 = {
    "mpyprof", open_communicator, start_event, stop_event, note_state, close_communicator};
