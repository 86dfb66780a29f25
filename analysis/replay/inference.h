/*
 * This module finds which message a receive took where its own end does not tell: it was freed or
 * never completed, or it is the half of an MPI_Isendrecv that had no status. This compares all that
 * was sent to the rank with all that the rank received, so it is run only for ranks with such
 * receives.
 */
#pragma once

#include "analysis/replay/transfers.h"
#include "analysis/totals/profile.h"
#include "common/map.h"

enum inferred_result {
    INFERRED_MATCH,   /* it took the next message of `peer` and `tag` */
    INFERRED_NOTHING, /* it took no message */
    INFERRED_UNKNOWN,
};

struct inferred_receive {
    enum inferred_result result;
    int64_t peer;
    int64_t tag;
    int64_t bytes;
    int64_t unmatched_sends; /* sends of that peer and tag that are to be passed over first */
};

struct sender_and_receiver {
    int32_t sender;
    int32_t receiver;
};

struct inference {
    const struct profile *profile;
    int64_t tolerance_ns;                    /* how far apart the clocks may be */
    bool has_gaps;                           /* some rank's timeline is not whole */
    ARRAY(struct sender_and_receiver) pairs; /* read when first needed */
};

bool rank_is_ordered(const struct profile *profile, int64_t rank);
bool rank_ends_early(const struct profile *profile, int64_t rank);

struct inference inference_make(const struct profile *profile);
/* Adds blocks to `inferred`, for receives that are not as recorded. The trace holds any failure. */
void inference_run(struct inference *inference, int64_t rank, struct map *inferred);
void inference_free(struct inference *inference);

static inline const struct inferred_receive *inference_find(const struct map *inferred,
                                                            int64_t request, int64_t row)
{
    return (void *)(uintptr_t)map_get(inferred, transfer_key(request, row));
}
