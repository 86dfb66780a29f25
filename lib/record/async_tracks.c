#include "lib/record/async_tracks.h"

#include <sys/param.h>

enum { MOST_ROWS = 32 };

static struct track *open_row(uint32_t name)
{
    struct track *track = tracks_take(TRACK_ASYNC);
    if (track)
        track->shared->name = name;
    return track;
}

struct track *async_track_open(const char *name)
{
    if (!recorder_start())
        return NULL;
    uint32_t text = spool_add_text(name);
    if (!text)
        return NULL;
    return open_row(text);
}

/*
 * Readers expect a track's events in order. One that begins before the latest has ended goes to a
 * further row of the same name. NULL if all rows are taken at that time.
 */
static struct track *row_free_at(struct track *track, int64_t start_ticks)
{
    for (int rows = 1; track && track->shared->last_ticks > start_ticks; rows++) {
        if (!track->next_row && rows < MOST_ROWS) {
            track->next_row = open_row(track->shared->name);
            if (track->next_row)
                track->next_row->shared->device = track->shared->device;
        }
        track = track->next_row;
    }
    return track;
}

void async_track_add(struct track *track, const struct async_event *event)
{
    if (!event->origin.node)
        return;
    /* The clocks of a device and of the host agree only roughly. */
    int64_t start_ticks = MAX(event->start_ticks, spool->first.ticks);
    int64_t end_ticks = MAX(event->end_ticks, start_ticks);
    struct track *row = row_free_at(track, start_ticks);
    struct track *owner = row ? row : track;
    uint32_t function = event->function | event->origin.site << SPOOL_FUNCTION_BITS;
    uint32_t offset = call_tree_descend(owner, event->origin.node, function, 0);
    if (!offset)
        offset = call_tree_prepare(owner, function);
    if (!offset)
        return;
    struct spool_node *node = spool_at(offset);
    node->calls++;
    node->inclusive_ticks += end_ticks - start_ticks;
    node->exclusive_ticks += end_ticks - start_ticks;
    node->bytes += event->envelope.bytes;
    for (size_t i = 0; i < event->further_count; i++)
        node->bytes += event->further[i].envelope.bytes;
    if (!row) {
        track->shared->dropped_events++;
        return;
    }
    if (UNLIKELY(event->skipped))
        timeline_write_operation(
            row, (uint64_t)event->skipped << RECORD_KIND_BITS | OPERATION_SKIPPED_COLLECTIVES,
            event->envelope.communicator, (uint32_t)PEER_NONE, (uint32_t)TAG_NONE, 0);
    if (event->envelope.kind)
        timeline_add_envelope(row, &event->envelope, event->correlation);
    for (size_t i = 0; i < event->further_count; i++)
        timeline_add_envelope(row, &event->further[i].envelope, event->further[i].correlation);
    timeline_add_call(row, RECORD_CALL, offset, start_ticks, end_ticks);
    row->shared->last_ticks = end_ticks;
}
