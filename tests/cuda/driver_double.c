/*
 * This is a double of libcuda.so.1 for one device, whose only kernel takes a time and a counter to
 * add 1 to.
 */
#include "double.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
enum { MOST = 64, LATENCY_NS = 3000, PINNED_BYTES_PER_NS = 20, PAGEABLE_BYTES_PER_NS = 2 };

struct CUgraph_st {
    int count;
    struct work works[MOST];
};

struct tool double_tool;
static struct CUstream_st streams[MOST] = {{.id = 7}};
static int stream_count = 1;
static _Atomic uint32_t calls;
static const void *pinned;

static void tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, CUpti_ApiCallbackSite site,
                 uint32_t correlation)
{
    if (double_tool.on_call)
        double_tool.on_call(domain, id, site, correlation);
}

uint32_t double_enter(CUpti_CallbackId id)
{
    uint32_t correlation = ++calls;
    tell(CUPTI_CB_DOMAIN_DRIVER_API, id, CUPTI_API_ENTER, correlation);
    return correlation;
}

CUresult double_leave(CUpti_CallbackId id, uint32_t correlation)
{
    tell(CUPTI_CB_DOMAIN_DRIVER_API, id, CUPTI_API_EXIT, correlation);
    return CUDA_SUCCESS;
}

#define CALL(name, ...) \
    uint32_t correlation = double_enter(CUPTI_DRIVER_TRACE_CBID_##name); \
    __VA_ARGS__; \
    return double_leave(CUPTI_DRIVER_TRACE_CBID_##name, correlation)

static uint64_t free_ns_of(CUstream stream)
{
    if (stream->is_blocked)
        pthread_join(stream->blocker, NULL);
    stream->is_blocked = false;
    return stream->free_ns;
}

uint64_t double_next_start_ns(CUstream stream)
{
    uint64_t free_ns = free_ns_of(stream);
    uint64_t earliest_ns = double_now_ns() + LATENCY_NS;
    return MAX(free_ns, earliest_ns);
}

/* Until the work is queued, its `end_ns` is its duration. Returns when the work ends. */
static uint64_t enqueue(CUstream stream, struct work work, uint32_t correlation)
{
    if (!stream)
        stream = streams;
    if (stream->capture) {
        stream->capture->works[stream->capture->count++] = work;
        return 0;
    }
    work.start_ns = double_next_start_ns(stream);
    stream->free_ns = work.end_ns += work.start_ns;
    work.stream = stream->id;
    work.correlation = correlation;
    if (double_tool.on_work)
        double_tool.on_work(&work);
    return work.end_ns;
}

CUresult cuInit(unsigned flags)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = NULL;
    if (path && !flags)
        tool = dlopen(path, RTLD_NOW);
    if (!tool)
        return CUDA_SUCCESS;
    int (*start)(void) = (int (*)(void))dlsym(tool, "InitializeInjection");
    if (start && !start())
        return CUDA_ERROR_UNKNOWN;
    return CUDA_SUCCESS;
}

#define SUCCEEDS(signature, ...) \
    CUresult signature \
    { \
        __VA_ARGS__; \
        return CUDA_SUCCESS; \
    }
SUCCEEDS(cuDeviceGetCount(int *count), *count = 1)
SUCCEEDS(cuCtxGetDevice(CUdevice *device), *device = 0)
SUCCEEDS(cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device), *context = NULL,
         (void)device)
SUCCEEDS(cuCtxSetCurrent(CUcontext context), (void)context)
SUCCEEDS(cuModuleLoadData(CUmodule *module, const void *image), *module = NULL, (void)image)
SUCCEEDS(cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name),
         *function = (CUfunction)strdup(name), (void)module)
SUCCEEDS(cuStreamCreate(CUstream *stream, unsigned flags), (void)flags,
         *stream = &streams[stream_count++], (*stream)->id = 11 + (uint32_t)stream_count)
SUCCEEDS(cuMemAlloc(CUdeviceptr *memory, size_t size), *memory = (uintptr_t)calloc(1, size))
SUCCEEDS(cuMemAllocHost(void **memory, size_t size), pinned = *memory = calloc(1, size))
SUCCEEDS(cuGraphInstantiateWithFlags(CUgraphExec *made, CUgraph graph, unsigned long long flags),
         *made = (CUgraphExec)graph, (void)flags)

static CUresult launch(CUfunction function, CUstream stream, void **arguments)
{
    struct work work = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                        .name = (const char *)function,
                        .end_ns = *(uint64_t *)arguments[0]};
    CALL(cuLaunchKernel, **(uint64_t **)arguments[1] += enqueue(stream, work, correlation) != 0);
}

/* With DOUBLE_RUNTIME, the launch seems to come from within the runtime's. */
CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width,
                        unsigned height, unsigned depth, unsigned shared, CUstream stream,
                        void **arguments, void **extra)
{
    static int by_runtime = -1;
    (void)x, (void)y, (void)z, (void)width, (void)height, (void)depth, (void)shared, (void)extra;
    if (by_runtime < 0)
        by_runtime = getenv("DOUBLE_RUNTIME") != NULL;
    if (!by_runtime)
        return launch(function, stream, arguments);
    CUpti_CallbackId id = RUNTIME_LAUNCH_ID;
    uint32_t correlation = ++calls;
    tell(CUPTI_CB_DOMAIN_RUNTIME_API, id, CUPTI_API_ENTER, correlation);
    CUresult result = launch(function, stream, arguments);
    tell(CUPTI_CB_DOMAIN_RUNTIME_API, id, CUPTI_API_EXIT, correlation);
    return result;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    (void)mode;
    CALL(cuStreamBeginCapture_v2, stream->capture = calloc(1, sizeof *stream->capture));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    CALL(cuStreamEndCapture, *graph = stream->capture, stream->capture = NULL);
}

CUresult cuGraphLaunch(CUgraphExec made, CUstream stream)
{
    const struct CUgraph_st *graph = (CUgraph)made;
    CALL(cuGraphLaunch,
         for (int i = 0; i < graph->count; i++) enqueue(stream, graph->works[i], correlation));
}

static void copy(void *to, const void *from, size_t size, bool to_device, uint32_t correlation)
{
    const void *on_host = to_device ? from : to;
    uint8_t host = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    size_t bytes_per_ns = PAGEABLE_BYTES_PER_NS;
    if (on_host == pinned) {
        host = CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
        bytes_per_ns = PINNED_BYTES_PER_NS;
    }
    struct work work = {
        .kind = CUPTI_ACTIVITY_KIND_MEMCPY, .end_ns = 1000 + size / bytes_per_ns, .bytes = size};
    if (to_device) {
        work.direction = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
        work.from = host;
        work.to = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    } else {
        work.direction = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
        work.from = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
        work.to = host;
    }
    uint64_t end_ns = enqueue(NULL, work, correlation);
    memcpy(to, from, MIN(size, 4096));
    double_wait_until(end_ns);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    CALL(cuMemcpyHtoD_v2, copy((void *)(uintptr_t)to, from, size, true, correlation));
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
    CALL(cuMemcpyDtoH_v2, copy(to, (void *)(uintptr_t)from, size, false, correlation));
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t size)
{
    memset((void *)(uintptr_t)to, value, size);
    CALL(cuMemsetD8_v2,
         enqueue(NULL,
                 (struct work){.kind = CUPTI_ACTIVITY_KIND_MEMSET, .end_ns = 1000, .bytes = size},
                 correlation));
}

CUresult cuStreamSynchronize(CUstream stream)
{
    CALL(cuStreamSynchronize, double_wait_until(free_ns_of(stream ? stream : streams)));
}

CUresult cuCtxSynchronize(void)
{
    CALL(cuCtxSynchronize,
         for (int i = 0; i < stream_count; i++) double_wait_until(free_ns_of(&streams[i])));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* Launches many short kernels on one stream for the benchmark. Their times vary as real ones do. */
void double_flood(CUfunction function, uint64_t count, uint64_t *counter)
{
    for (uint64_t i = 0, noise = 1; i < count; i++) {
        noise = noise * 6364136223846793005 + 1;
        launch(function, NULL, (void *[]){&(uint64_t){20 + (noise >> 58)}, &counter});
    }
}
