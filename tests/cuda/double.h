/*
 * This header holds what the doubles of the driver, CUPTI and NCCL share. No kernel runs: a stream
 * only knows when it will be free, so work has exactly the times that were asked for.
 */
#pragma once

#include <cupti.h>
#include <pthread.h>
#include <stdbool.h>
#include <time.h>

/* These name the runtime's launch. cupti_runtime_cbid.h has had the first id since CUDA 13. */
#if CUDA_VERSION >= 13000
#define RUNTIME_LAUNCH_ID CUPTI_RUNTIME_TRACE_CBID___cudaLaunchKernel_v13000
#define RUNTIME_LAUNCH_NAME "__cudaLaunchKernel_v13000"
#else
#define RUNTIME_LAUNCH_ID CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000
#define RUNTIME_LAUNCH_NAME "cudaLaunchKernel_v7000"
#endif

struct CUstream_st {
    uint32_t id;
    uint64_t free_ns;
    bool is_blocked; /* by an operation of NCCL's, whose thread sets `free_ns` */
    pthread_t blocker;
    CUgraph capture;
};

struct work {
    CUpti_ActivityKind kind;
    const char *name;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t bytes;
    uint32_t stream;
    uint32_t correlation;
    uint8_t direction;
    uint8_t from;
    uint8_t to;
};

/* CUPTI's double sets these callbacks. */
extern struct tool {
    void (*on_call)(CUpti_CallbackDomain domain, CUpti_CallbackId id, CUpti_ApiCallbackSite site,
                    uint32_t correlation);
    void (*on_work)(const struct work *work);
} double_tool;

/* Begins a call of the driver, and returns its correlation id. */
uint32_t double_enter(CUpti_CallbackId id);
CUresult double_leave(CUpti_CallbackId id, uint32_t correlation);

/* Returns when the stream's next work can begin. */
uint64_t double_next_start_ns(CUstream stream);

static inline uint64_t double_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Spins at the end, as the driver does. */
static inline void double_wait_until(uint64_t ns)
{
    uint64_t wake_ns = ns - 200000;
    if (ns > double_now_ns() + 200000)
        clock_nanosleep(
            CLOCK_REALTIME, TIMER_ABSTIME,
            &(struct timespec){(time_t)(wake_ns / 1000000000), (long)(wake_ns % 1000000000)}, NULL);
    while (double_now_ns() < ns)
        continue;
}
