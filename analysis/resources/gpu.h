/*
 * This module sums up what the chosen ranks' GPUs did, for which line, and what ran while they were
 * idle.
 */
#pragma once

#include "analysis/lines/own_code.h"

struct gpu_device {
    int64_t rank;
    int64_t number;
    double busy_s; /* NaN if unknown */
    double span_s; /* from its first work to its last; NaN if unknown */
};

struct gpu_sums {
    int64_t calls;
    int64_t bytes;
    double time_s;
    double awaited_s;   /* in which the main thread waited for it */
    double recurring_s; /* of idle time: the part that comes between launches again and again */
};

/* A row is one function, called from one line. */
struct gpu_row {
    const struct function_profile *function;
    const struct function_profile *site;   /* may be NULL */
    const struct function_profile *caller; /* the program's own function, or NULL */
    struct gpu_sums all;                   /* over all ranks */
    struct gpu_sums slowest;               /* of the slowest rank */
    struct gpu_sums fastest;               /* of the fastest rank */
    int64_t slowest_rank;

    struct gpu_sums present; /* of the rank that is being added */
};

/* The rows of idle time are by the program's function, with the work that it launched. */
enum gpu_list { GPU_KERNELS, GPU_COPIES, GPU_TRANSFERS, GPU_WAITS, GPU_IDLE, GPU_LISTS };

struct gpu {
    ARRAY(struct gpu_device) devices;
    ARRAY(struct gpu_row) lists[GPU_LISTS]; /* the longest first */
};

/*
 * The result is empty in a job without GPUs. On failure the trace says why. Free `gpu` either way.
 */
bool gpu_find(struct gpu *gpu, const struct profile *profile);
void gpu_free(struct gpu *gpu);

/*
 * These are a transfer's bandwidths as nccl-tests defines them, on the rank that waits least. They
 * are NaN if unknown.
 */
struct bandwidths {
    double algorithm_bytes_per_s;
    double bus_bytes_per_s;
};
struct bandwidths gpu_bandwidths(const struct gpu_row *transfer);
