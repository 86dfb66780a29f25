/* Totals of the messages sent to each rank: exact, whatever the timeline keeps. */
#pragma once

#include "lib/record/tracks/track.h"

/* Returns the offset of the new row, or 0. */
uint32_t traffic_add_peer(struct track *track, int32_t peer);

/* Likewise for a row that may exist. */
ALWAYS_INLINE uint32_t traffic_row(struct track *track, int32_t peer)
{
    uint32_t offset = (uint32_t)map_get(&track->peers, (uint64_t)peer);
    return LIKELY(offset) ? offset : traffic_add_peer(track, peer);
}

ALWAYS_INLINE void traffic_add_to(uint32_t row, int64_t count, int64_t bytes)
{
    struct spool_traffic *traffic = spool_at(row);
    traffic->count += count;
    traffic->bytes += bytes;
}

/* A cancelled message is taken back with negative amounts. */
ALWAYS_INLINE void traffic_add(struct track *track, int32_t peer, int64_t count, int64_t bytes)
{
    uint32_t row = traffic_row(track, peer);
    if (LIKELY(row))
        traffic_add_to(row, count, bytes);
}
