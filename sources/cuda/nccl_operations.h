/*
 * This module finds the times of NCCL's operations. NCCL puts operations into plans, and runs each
 * plan as one kernel. The plugin tells what a plan holds, and CUPTI tells when its kernel ran.
 *
 * NCCL usually reports a plan on the thread that has just launched its kernel, so the launch's
 * correlation id ties the two together. Under CUDA_LAUNCH_BLOCKING, and in or behind a graph, it
 * may report from a host function that runs before the kernel. Such a plan goes to the next kernel
 * of its kind and device that has no plan. A kernel that is left over is recorded by its name.
 *
 * Only some ranks hear of a graph's replay, so those plans are discarded. Otherwise the ranks'
 * counts of collectives would differ. With channel events, all ranks hear of it.
 *
 * Without CUPTI, the times come from channel events if those were asked for. Any thread may call.
 */
#pragma once

#include "sources/cuda/api_calls.h"
#include "sources/cuda/nccl_transfers.h"

struct nccl_communicator;

/* Returns NULL if the communicator is not recorded. `device` is -1 if it is not known. */
struct nccl_communicator *nccl_operations_open(int device, bool has_channels);
/* This must come before the first operation. Only the first call counts. */
void nccl_operations_identify(struct nccl_communicator *communicator,
                              const struct nccl_identity *identity);
void nccl_operations_close(struct nccl_communicator *communicator);

/* Whether NCCL has loaded our plugin. */
bool nccl_operations_are_heard(void);

/*
 * Returns the plan's number, or 0 if it is not followed. `is_repeat` says that it has run before.
 */
uint64_t nccl_operations_begin_plan(struct nccl_communicator *communicator, bool is_repeat);
void nccl_operations_add(uint64_t number, const struct nccl_issue *issue);
/* All of the plan's operations have been added. */
void nccl_operations_end_plan(uint64_t number);

/* One of a plan's channels has started or stopped, at this time on the device's clock. */
void nccl_operations_note_channel(uint64_t number, bool is_stop, uint64_t device_ns);

/* One of NCCL's kernels has ended. */
void nccl_operations_note_kernel(const char *symbol, const struct issuer *issuer,
                                 const struct nccl_run *run);

/* Records what has ended. With `for_good`, it records the rest too, and nothing afterwards. */
void nccl_operations_flush(bool for_good);

void nccl_operations_leave_parent(void);
