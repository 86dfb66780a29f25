/* The sizes of messages. Ask only after a call has succeeded, and never of an ignored argument. */
#pragma once

#include "lib/communication/requests.h"
#include "pmpi/abi.h"

ALWAYS_INLINE int64_t payload_bytes(int64_t count, MPI_Datatype type)
{
    if (count <= 0)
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

/* The message that a status describes. */
ALWAYS_INLINE struct envelope payload_envelope(enum operation_kind kind, uint32_t communicator,
                                               const struct peers *peers, const MPI_Status *status)
{
    return (struct envelope){kind, communicator, peers_world_rank(peers, status->MPI_SOURCE),
                             status->MPI_TAG, payload_received(status)};
}

/* `counts` holds int or MPI_Count, as `width` tells. With `types`, the sum is of bytes. */
static inline int64_t payload_sum(const void *counts, size_t width, const MPI_Datatype *types,
                                  int length)
{
    int64_t sum = 0;
    for (int i = 0; i < length; i++) {
        int64_t count =
            width == sizeof(int) ? ((const int *)counts)[i] : ((const MPI_Count *)counts)[i];
        sum += types ? payload_bytes(count, types[i]) : count;
    }
    return sum;
}
