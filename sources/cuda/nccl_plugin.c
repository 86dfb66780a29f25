/*
 * This file is NCCL's profiler plugin, in versions 2 to 4. What the plugin calls a group is one
 * plan. A handle holds the number of a plan, so a stale one does no harm.
 */
#include "lib/process/guard.h"
#include "lib/settings/settings.h"
#include "sources/cuda/nccl_abi.h"
#include "sources/cuda/nccl_operations.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/param.h>

/* NCCL runs its kernels and its proxy in the same way with these events as without a plugin. */
enum { HARMLESS_EVENTS = EVENT_GROUP | EVENT_COLLECTIVE | EVENT_MESSAGE };

/* The lowest bit of a handle tells a group from the events within it. */
enum { HANDLE_OF_GROUP = 1 };

static uint64_t plan_of(const void *handle)
{
    return (uintptr_t)handle >> 1;
}

static void *handle_within(const void *parent)
{
    return (void *)(uintptr_t)(plan_of(parent) << 1);
}

/* NCCL has made the communicator's device the current one. With RCCL the result is -1. */
static int current_device(void)
{
    GUARD_SCOPE();
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return -1;
    int (*get_device)(int *) = (int (*)(int *))dlsym(driver, "cuCtxGetDevice");
    int device = -1;
    if (get_device && get_device(&device) != 0)
        device = -1;
    dlclose(driver);
    return device;
}

static int open_communicator(void **context, int *wanted_events, const char *name, uint64_t hash,
                             int nodes, int size, int rank, void *log)
{
    (void)nodes, (void)log;
    bool has_channels = settings.nccl_channels;
    *context = nccl_operations_open(current_device(), has_channels);
    /* The mask is one for all communicators, so a failure leaves it alone. */
    if (!*context)
        return 0;
    nccl_operations_identify(
        *context, &(struct nccl_identity){.name = name, .hash = hash, .size = size, .rank = rank});
    int events = HARMLESS_EVENTS;
    if (has_channels)
        events |= EVENT_CHANNEL;
    *wanted_events = events;
    return 0;
}

/* The channel events of version 3 carry no times, so they are never asked for. */
static int open_old_communicator(void **context, int *wanted_events)
{
    *context = nccl_operations_open(current_device(), false);
    if (*context)
        *wanted_events = HARMLESS_EVENTS;
    return 0;
}

/*
 * The size of an element comes from a name such as ncclBfloat16. Some versions call the unsigned
 * byte "Unknown".
 */
static int64_t bytes_of(size_t count, const char *datatype)
{
    while (datatype && *datatype && !isdigit((unsigned char)*datatype))
        datatype++;
    long bits = 0;
    if (datatype)
        bits = strtol(datatype, NULL, 10);
    return (int64_t)count * MAX(bits / 8, 1);
}

/*
 * Before 2.28, NCCL reports no operation of a group that has no handle. NCCL keeps the handle in
 * its plan, so it is still set when a graph runs that plan again.
 */
static void start_group(void *context, void **handle)
{
    uint64_t plan = 0;
    if (context)
        plan = nccl_operations_begin_plan(context, *handle != NULL);
    if (plan)
        *handle = (void *)(uintptr_t)(plan << 1 | HANDLE_OF_GROUP);
    else
        *handle = NULL;
}

static void add_collective(const void *group, const struct nccl_collective *collective,
                           const struct nccl_method *method)
{
    struct nccl_issue issue = {.name = collective->name,
                               .algorithm = method->algorithm,
                               .protocol = method->protocol,
                               .peer = collective->root,
                               .channels = method->channels,
                               .bytes = bytes_of(collective->count, collective->datatype)};
    nccl_operations_add(plan_of(group), &issue);
}

static void add_message(const void *group, const struct nccl_message *message)
{
    struct nccl_issue issue = {.name = message->name,
                               .peer = message->peer,
                               .bytes = bytes_of(message->count, message->datatype)};
    nccl_operations_add(plan_of(group), &issue);
}

static int start_event(void *context, void **handle, const struct nccl_event *event)
{
    const struct nccl_event_head *head = &event->head;
    if (head->type == EVENT_GROUP) {
        start_group(context, handle);
        return 0;
    }
    if (head->type == EVENT_COLLECTIVE)
        add_collective(head->parent, &event->collective, &event->method);
    else if (head->type == EVENT_MESSAGE)
        add_message(head->parent, &event->message);
    else if (head->type == EVENT_CHANNEL)
        nccl_operations_note_channel(plan_of(head->parent), false, event->channel.device_ns);
    *handle = handle_within(head->parent);
    return 0;
}

static int start_old_event(void *context, void **handle, const struct nccl_old_event *event,
                           const struct nccl_method *method)
{
    const struct nccl_event_head *head = &event->head;
    if (head->type == EVENT_GROUP) {
        start_group(context, handle);
        return 0;
    }
    *handle = NULL;
    if (!context || (head->type != EVENT_COLLECTIVE && head->type != EVENT_MESSAGE))
        return 0;
    struct nccl_identity identity = {
        .name = event->communicator_name, .hash = event->communicator_hash, .rank = head->rank};
    nccl_operations_identify(context, &identity);
    if (head->type == EVENT_COLLECTIVE)
        add_collective(head->parent, &event->collective, method);
    else
        add_message(head->parent, &event->message);
    return 0;
}

static int start_v2_event(void *context, void **handle, const struct nccl_old_event *event)
{
    return start_old_event(context, handle, event, &event->v2.method);
}

static int start_v3_event(void *context, void **handle, const struct nccl_old_event *event)
{
    return start_old_event(context, handle, event, &event->v3_method);
}

/* A group stops once its operations have been enqueued, which may be long before they run. */
static int stop_event(void *handle)
{
    if ((uintptr_t)handle & HANDLE_OF_GROUP)
        nccl_operations_end_plan(plan_of(handle));
    return 0;
}

static int note_state(void *handle, int state, const uint64_t *device_ns)
{
    if (state == STATE_CHANNEL_STOPPED && device_ns)
        nccl_operations_note_channel(plan_of(handle), true, *device_ns);
    return 0;
}

static int close_communicator(void *context)
{
    if (context)
        nccl_operations_close(context);
    return 0;
}

EXPORTED const struct nccl_plugin ncclProfiler_v4 = {.name = "mpyprof",
                                                     .open = open_communicator,
                                                     .start_event = start_event,
                                                     .stop_event = stop_event,
                                                     .note_state = note_state,
                                                     .close = close_communicator};
EXPORTED const struct nccl_old_plugin ncclProfiler_v3 = {.name = "mpyprof",
                                                         .open = open_old_communicator,
                                                         .start_event = start_v3_event,
                                                         .stop_event = stop_event,
                                                         .note_state = note_state,
                                                         .close = close_communicator};
EXPORTED const struct nccl_old_plugin ncclProfiler_v2 = {.name = "mpyprof",
                                                         .open = open_old_communicator,
                                                         .start_event = start_v2_event,
                                                         .stop_event = stop_event,
                                                         .note_state = note_state,
                                                         .close = close_communicator};
