/*
 * This module adds up the messages sent to each rank. The totals are exact, whatever the timeline
 * keeps.
 */
#pragma once

#include "lib/record/tracks/track.h"

/* Returns the offset of the new row, or 0. */
uint32_t traffic_add_peer(struct track *track, int32_t peer);

/* Returns the offset of the peer's row, which is added if it is missing; or 0. */
ALWAYS_INLINE uint32_t traffic_row(struct track *track, int32_t peer)
{
    uint32_t offset = (uint32_t)map_get(&track->peers, (uint64_t)peer);
    if (LIKELY(offset))
        return offset;
    return traffic_add_peer(track, peer);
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
