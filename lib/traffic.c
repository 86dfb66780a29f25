#include "lib/traffic.h"

enum { ROWS_PER_CHUNK = 32 };

uint32_t traffic_add_peer(struct lane *lane, int32_t peer)
{
    if (lane->spare_traffic == lane->spare_traffic_end) {
        struct spool_traffic *rows =
            spool_allocate_published(ROWS_PER_CHUNK * sizeof *rows, lane->number, CHUNK_TRAFFIC);
        lane->spare_traffic = rows;
        lane->spare_traffic_end = rows ? rows + ROWS_PER_CHUNK : NULL;
    }
    struct spool_traffic *row = lane->spare_traffic;
    if (!row || !map_put(&lane->peers, (uint64_t)peer, spool_offset(row))) {
        spool_note(SHORTFALL_CALLS_LOST);
        return 0;
    }
    lane->spare_traffic++;
    row->peer = peer;
    return spool_offset(row);
}
