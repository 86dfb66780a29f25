#include "lib/communication/traffic.h"

#include "lib/process/guard.h"

uint32_t traffic_add_peer(struct lane *lane, int32_t peer)
{
    GUARD_SCOPE();
    struct spool_traffic *row = spool_allocate_published(sizeof *row, lane->number, CHUNK_TRAFFIC);
    if (!row || !map_put(&lane->peers, (uint64_t)peer, spool_offset(row))) {
        spool_note(SHORTFALL_CALLS_LOST);
        return 0;
    }
    row->peer = peer;
    return spool_offset(row);
}
