/* This module follows requests through the calls that start, complete and free them. */
#pragma once

#include "pmpi/abi.h"
#include "pmpi/call.h"
#include "pmpi/payload.h"

enum { COMPLETION_INLINE_COUNT = 32 };

/* MPI overwrites the handles that it completes, so they are copied first. */
struct completion {
    int count;
    const MPI_Request *requests;
    MPI_Request *before; /* with room for one more in front */
    uint64_t moment;
    void *allocated;
    bool ignores_statuses;
    bool has_failed; /* as its statuses say, whatever the call returned */
    MPI_Request inline_before[1 + COMPLETION_INLINE_COUNT];
    MPI_Status inline_statuses[COMPLETION_INLINE_COUNT];
};

/* Where the program ignores `statuses`, they are replaced by ours. They may be NULL. */
void completion_prepare(struct completion *completion, int count, const MPI_Request *requests,
                        MPI_Status **statuses) PER_ABI(completion_prepare);
/* Status i belongs to request `indices[i]`, or to request i without `indices`. */
void completion_record(struct call *call, struct completion *completion, int count,
                       const int *indices, const MPI_Status *statuses) PER_ABI(completion_record);
/* Whether a call that failed has still completed requests, and written their statuses. */
static inline bool completion_has_statuses(int error)
{
    return payload_was_truncated(error) || payload_error_class(error) == MPI_ERR_IN_STATUS;
}

/* Does as completion_record does, for a call that returned `error`. */
void completion_record_failure(struct call *call, struct completion *completion, int error,
                               int count, const int *indices, const MPI_Status *statuses)
    PER_ABI(completion_record_failure);
void completion_note_cancel(struct call *call, MPI_Request handle) PER_ABI(completion_note_cancel);
/*
 * Ends requests that went away without a status to trust, because they were freed or were in a call
 * that failed.
 */
void completion_release(struct call *call, struct completion *completion)
    PER_ABI(completion_release);
void completion_start(struct call *call, int count, const MPI_Request *requests)
    PER_ABI(completion_start);
