/*
 * This header finds the sizes of messages. Ask only after a call has succeeded, and never of an
 * ignored argument.
 */
#pragma once

#include "lib/communication/repeated_calls.h"
#include "lib/communication/requests.h"
#include "pmpi/abi.h"

ALWAYS_INLINE int64_t payload_bytes(int64_t count, MPI_Datatype type)
{
    if (UNLIKELY(count <= 0))
        return 0;
#if defined(MPICH) && !defined(MPI_ABI)
    /* In MPICH's ABI the handle of a basic type holds its size. */
    if (LIKELY((unsigned)type >> 24 == 0x4c))
        return count * (type >> 8 & 0xff);
#endif
    MPI_Count size = 0;
    pmpi.Type_size_x(type, &size);
    return count * size;
}

ALWAYS_INLINE int64_t payload_received(const MPI_Status *status)
{
#if defined(MPICH) && !defined(MPI_ABI)
    /* The layout is part of the ABI. Libraries differ in the high bits, so those are asked for. */
    if (LIKELY(!status->count_hi_and_cancelled && status->count_lo >= 0))
        return status->count_lo;
#else
    int count = 0;
    pmpi.Get_count(status, pmpi.byte, &count);
    if (LIKELY(count >= 0))
        return count;
#endif
    MPI_Count large = 0;
    pmpi.Get_elements_x(status, pmpi.byte, &large);
    return large > 0 ? large : 0;
}

/* A status is not trusted beyond what was asked for: a read of nothing may leave it unset. */
static inline int64_t payload_read(const MPI_Status *status, int64_t asked_bytes)
{
    if (!asked_bytes)
        return 0;
    int64_t bytes = payload_received(status);
    return bytes < asked_bytes ? bytes : asked_bytes;
}

static inline int payload_error_class(int error)
{
    int class = error;
    if (error != MPI_SUCCESS)
        pmpi.Error_class(error, &class);
    return class;
}

/*
 * A truncated receive has failed, but has taken its message. What it got of the message is
 * undefined.
 */
static inline bool payload_was_truncated(int error)
{
    return payload_error_class(error) == MPI_ERR_TRUNCATE;
}

/* The message that a status describes. */
ALWAYS_INLINE struct envelope payload_envelope(enum operation_kind kind, uint32_t communicator,
                                               const struct peers *peers, const MPI_Status *status)
{
    return (struct envelope){.kind = kind,
                             .communicator = communicator,
                             .peer = peers_world_rank(peers, status->MPI_SOURCE),
                             .tag = status->MPI_TAG,
                             .bytes = payload_received(status)};
}

ALWAYS_INLINE struct moved payload_moved(int64_t sent_bytes, int source, const MPI_Status *status)
{
    if (UNLIKELY(source == MPI_PROC_NULL))
        return (struct moved){.sent_bytes = sent_bytes};
    return (struct moved){.sent_bytes = sent_bytes,
                          .received_bytes = payload_received(status),
                          .source = status->MPI_SOURCE,
                          .tag = status->MPI_TAG};
}

/* `counts` holds int or MPI_Count, as `width` tells. With `types`, an amount is in bytes. */
struct amounts {
    const void *counts; /* NULL if each is 1 */
    size_t width;
    const MPI_Datatype *types;
};

static inline int64_t payload_amount(struct amounts amounts, int i)
{
    int64_t count;
    if (!amounts.counts)
        count = 1;
    else if (amounts.width == sizeof(int))
        count = ((const int *)amounts.counts)[i];
    else
        count = ((const MPI_Count *)amounts.counts)[i];
    if (amounts.types)
        return payload_bytes(count, amounts.types[i]);
    return count;
}

static inline int64_t payload_sum(struct amounts amounts, int length)
{
    int64_t sum = 0;
    for (int i = 0; i < length; i++)
        sum += payload_amount(amounts, i);
    return sum;
}
