#include "collector/track_blocks.h"

#include "format/block.h"

#include <sys/stat.h>
#include <unistd.h>

static bool add_blocks(struct process *process, const struct map *track_by_number, int file,
                       struct byte_range range)
{
    struct block_header block;
    for (uint64_t offset = range.offset; block_read_header(file, offset, range.end, &block);
         offset += sizeof block + block.size_bytes) {
        uint64_t index = map_get(track_by_number, block.track & ~BLOCK_THINNED);
        if (!index)
            continue;
        struct process_track *track = &process->tracks.items[index - 1];
        bool is_thinned = block.track & BLOCK_THINNED;
        if (!is_thinned && block.first_record != track->filed_records)
            continue;
        track->is_thinned |= is_thinned;
        if (!is_thinned)
            track->filed_records += SPOOL_BUFFER_RECORDS;
        else if (block.first_record > 0 && block.first_record < INT64_MAX / 2)
            track->filed_records = block.first_record;
        struct byte_range found = {offset, offset + sizeof block + block.size_bytes};
        if (!ARRAY_PUSH(track->blocks, found))
            return false;
    }
    return true;
}

bool track_blocks_find(struct process *process, const struct map *track_by_number)
{
    const struct spool_input *input = process->input;
    int file = spool_input_open_events(input);
    if (file < 0)
        return true;
    bool well = true;
    FOR_EACH (range, input->events)
        well = well && add_blocks(process, track_by_number, file, *range);
    struct stat status = {0};
    if (well && !input->state_bytes && fstat(file, &status) == 0)
        well = add_blocks(process, track_by_number, file,
                          (struct byte_range){0, (uint64_t)status.st_size});
    process->events_file = file;
    process->holds_events_file =
        process->is_running && !process->header->end_ticks && status.st_size > 0;
    if (!process->holds_events_file)
        close(file);
    return well;
}

/* Records that follow a missing block are of no use, since they may repeat its operations. */
void track_blocks_drop_after_gap(struct process *process, struct process_track *track)
{
    if (track->data.records >= 0 &&
        track->data.records <= track->filed_records + SPOOL_BUFFER_RECORDS)
        return;
    const struct spool_record *buffer = process_buffer(process, track);
    for (size_t i = 0; i < spool_track_tail_records(track->data.records); i++)
        track->data.dropped_events += (buffer[i].head & RECORD_CALL) != 0;
    track->data.records = track->filed_records;
    process->damaged |= !process->header->held_since_ticks;
}
