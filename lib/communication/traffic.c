#include "lib/communication/traffic.h"

#include "lib/process/guard.h"

uint32_t traffic_add_peer(struct track *track, int32_t peer)
{
    GUARD_SCOPE();
    struct spool_traffic *row = spool_allocate_published(sizeof *row, track->number, CHUNK_TRAFFIC);
    if (!row || !map_put(&track->peers, (uint64_t)peer, spool_offset(row))) {
        spool_note(SHORTFALL_CALLS_LOST);
        return 0;
    }
    row->peer = peer;
    return spool_offset(row);
}
