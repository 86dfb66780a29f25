/* This header defines one function's figures in a profile. */
#pragma once

#include "analysis/trace/trace.h"
#include "common/python_paths.h"
#include "format/kinds.h"

#include <string.h>

/* These are the figures of one function on one rank. */
struct function_on_rank {
    int64_t calls;
    int64_t primitive_calls;
    int64_t inclusive_ns;
    int64_t exclusive_ns;
    int64_t bytes;
    int64_t flops;
    int64_t samples;
};

struct function_profile {
    int64_t id;
    enum function_kind kind; /* may be a number that this version does not know */
    const char *name;
    const char *file;
    const char *module;
    int64_t line;
    enum time_class time_class;
    uint32_t traits; /* enum trait: its kind's and its own */
    bool is_import;  /* the function through which Python loads every module */
    bool estimated;  /* from samples, so that its calls are not known */
    bool counted;    /* some of its calls were not timed, so its time is an estimate */
    /* Some of its calls were not even counted, so their number and bytes are estimates too. */
    bool calls_estimated;
    bool flops_estimated; /* its own calls are estimates, or those of a kernel within it */
    bool unnamed;         /* native, and known only by its address */
                          /* These five are sums over the ranks. */
    int64_t ranks_calling;
    int64_t calls;
    int64_t bytes;
    int64_t flops;
    int64_t samples;
    int64_t fewest_calls;  /* on any rank that calls it */
    int64_t slowest_flops; /* on the profile's slowest rank */
    double widest_share;   /* a share of any rank's runtime that it takes, MPI included */
    double exclusive_sum_s;
    double exclusive_max_s;
    double useful_sum_s;
    /* These five describe function_compared_ns over the ranks. */
    double min_s;
    double mean_s;
    double max_s;
    double imbalance_s;
    double imbalance_pct;
    int64_t slowest_rank;
    struct function_on_rank *by_rank; /* by position in `ranks`, if they were asked for */
};

static inline bool function_time_is_estimate(const struct function_profile *function)
{
    return function->estimated || function->counted;
}

/* Time in such a call is not useful time: it is what a trace's `mpi_ns` columns add up. */
static inline bool function_communicates(const struct function_profile *function)
{
    return function->time_class == CLASS_COMMUNICATION;
}

/*
 * Returns whether the function is a piece of a wait for a device. Its node's origin is the work
 * that ran on the device.
 */
static inline bool function_is_awaited_work(const struct function_profile *function)
{
    return function->kind == FUNCTION_DEVICE_WAIT && strcmp(function->name, DEVICE_WORK_NAME) == 0;
}

/* Returns whether the function belongs to Python's import machinery. */
static inline bool function_loads_modules(const struct function_profile *function)
{
    return text_starts_with(function->file, "<frozen importlib") ||
           text_starts_with(function->file, "<frozen zipimport") ||
           strstr(function->file, "/importlib/_bootstrap");
}

/* Returns whether the function is the range that PyTorch opens around each optimizer's step. */
static inline bool function_steps_optimizer(const struct function_profile *function)
{
    return function->kind == FUNCTION_REGION && text_starts_with(function->name, "Optimizer.step#");
}

/*
 * Returns the inclusive time of a row of `totals`. Communication is left out, unless the function
 * itself communicates.
 */
static inline int64_t function_compared_ns(const struct function_profile *function,
                                           const struct rows *totals, size_t row)
{
    int64_t inclusive_ns = totals->numbers[TOTALS_inclusive_ns][row];
    if (function_communicates(function))
        return inclusive_ns;
    return inclusive_ns - totals->numbers[TOTALS_mpi_ns][row];
}
