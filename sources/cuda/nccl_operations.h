/*
 * NCCL's operations, from their issue to the end of their last channel on the device. They then go
 * on the track "nccl", in the order of their communicator. Any thread may call.
 */
#pragma once

#include "lib/record/timeline.h"

#include <stdbool.h>

struct nccl_communicator;

/* NULL when out of memory. `device` is -1 if it is not known. */
struct nccl_communicator *nccl_operations_open(const char *name, uint64_t hash, int size, int rank,
                                               int device);
void nccl_operations_close(struct nccl_communicator *communicator);

struct nccl_issue {
    const char *name;                 /* NCCL's, such as AllReduce */
    const char *algorithm, *protocol; /* NULL for a message */
    int peer;                         /* or the root */
    int channels;                     /* 0 if it is not known */
    int64_t bytes;                    /* count times the size of an element */
};

/* Returns its number, from 1, or 0 if it is not followed. */
uint64_t nccl_operations_issue(struct nccl_communicator *communicator,
                               const struct nccl_issue *issue);

/* One of its channels has started or stopped, at this time on the device's clock. */
void nccl_operations_note_channel(uint64_t number, bool has_stopped, uint64_t device_ns);

/* Records those that have ended. With `for_good`, nothing is recorded afterwards. */
void nccl_operations_flush(bool for_good);

/* The function for one of NCCL's kernels. Without the plugin, that stands for its operation. */
uint32_t nccl_operations_name_kernel(const char *kernel);

void nccl_operations_leave_parent(void);
