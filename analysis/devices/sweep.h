/*
 * This module lays a process's work on devices over its main thread's calls, in one sweep through
 * time.
 *
 * The process waits for a device while its main thread is in a call that does so, or is blocked
 * while another thread is. Such a wait is cut into pieces by what ran on the device: a kernel or a
 * copy if any did, else one of NCCL's operations, and then the piece is communication. Such an
 * operation also becomes a request of the main thread's, which begins and ends when it does on the
 * device. So all later analysis treats NCCL as it treats nonblocking MPI.
 */
#pragma once

#include "analysis/devices/derived_rank.h"

/* This is an event that the sweep adds to the main thread. */
struct added_event {
    struct event event;
    int64_t after_events; /* how many of the thread's own events end before it */
    const struct operation *operations;
    bool ends_operations; /* whether it ends the operations, or else begins them */
};

struct sweep_observer {
    void *context;
    void (*on_event)(void *context, const struct added_event *added);
};

/* These times all lie within the job's span. */
struct sweep_result {
    bool has_transfers;
    int64_t exposed_ns;
    int64_t hidden_ns;
    int64_t unmatched_ns;          /* exposed, in kernels whose operations are not known */
    int64_t device_wait_change_ns; /* from the measured time of the main thread's own waits */
    /* In this time only NCCL ran and no wait was seen, though the process seems to have waited. */
    int64_t unexplained_ns;
    int64_t unsampled_ns; /* in waits of which a thinned timeline has kept nothing */
};

/*
 * Adds nodes to the rank, moves time between its nodes, and sets its devices' busy times. On
 * failure the trace says why.
 */
bool sweep_run(struct derived_rank *rank, const struct thread *main_thread,
               struct sweep_observer observer, struct sweep_result *result);
