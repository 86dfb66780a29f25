/*
 * Lays a process's work on devices over its main thread's events, in one sweep through time.
 *
 * Where the thread waits for a device, the wait is cut into pieces by what ran there: a kernel or a
 * copy if any did, else one of NCCL's operations, and then the piece is communication. Such an
 * operation also becomes a request of the thread's, which begins and ends when it does on the
 * device. So all later analysis treats NCCL as it treats nonblocking MPI.
 */
#pragma once

#include "collector/process.h"

struct device_sweep;

/* An event that the sweep adds to the main track, before the event that it was given. */
struct added_event {
    int32_t node;
    int64_t start_ticks, end_ticks, calls;
    size_t operation_count;
    struct spool_record operations[2];
};

/* Any of the functions may be NULL. Each node is made by the first sweep that needs it. */
struct sweep_observer {
    void *context;
    void (*on_event)(void *context, const struct added_event *event);
    /* The node `piece`, a child of the wait's, explains so much more of it. */
    void (*on_piece)(void *context, int32_t piece, int64_t ticks);
    /* An operation of NCCL's has begun, which `call` is to count. */
    void (*on_operation)(void *context, int32_t call, const struct spool_record *operation);
    /* No device had work for so long, somewhere between two times. */
    void (*on_idle)(void *context, int64_t start_ticks, int64_t end_ticks, int64_t ticks);
};

/* NULL when out of memory. */
struct device_sweep *device_sweep_open(struct process *process, int events_file,
                                       struct sweep_observer observer);

/* For each event of the main track, in the order of their ends. */
void device_sweep_pass(struct device_sweep *sweep, int32_t node, int64_t start_ticks,
                       int64_t end_ticks);

/* Sweeps what is left, notes how busy each device was, and frees it. False on any failure. */
bool device_sweep_close(struct device_sweep *sweep, int64_t *hidden_ticks);

/* The innermost call path that two share, or -1. */
int32_t device_sweep_common_caller(const struct process *process, int32_t a, int32_t b);
