#include "collector/track_records.h"

#include "common/file.h"
#include "format/block.h"

#include <fcntl.h>
#include <sys/param.h>

int track_records_open_file(const struct process *process)
{
    if (process->holds_events_file)
        return fcntl(process->events_file, F_DUPFD_CLOEXEC, 0);
    return spool_input_open_events(process->input);
}

void track_records_start(struct track_records *reader, struct process *process,
                         const struct process_track *track, int events_file)
{
    reader->process = process;
    reader->track = track;
    reader->events_file = events_file;
    reader->next_block = 0;
    reader->has_ended = false;
    reader->has_failed = false;
}

/*
 * Returns how many records the block has. After a block that is not sound, later records cannot be
 * trusted either.
 */
static size_t read_block(struct track_records *reader)
{
    struct byte_range range = reader->track->blocks.items[reader->next_block++];
    struct block *block = malloc(sizeof *block);
    size_t count = 0;
    reader->has_failed =
        !block || !file_read_at(reader->events_file, block, range.end - range.offset, range.offset);
    bool is_sound = !reader->has_failed &&
                    sizeof block->header + block->header.size_bytes == range.end - range.offset &&
                    (block->header.track & ~BLOCK_THINNED) == reader->track->number &&
                    block_unpack_some(block, reader->records, &count);
    reader->process->damaged |= !reader->has_failed && !is_sound;
    reader->has_ended = !is_sound;
    free(block);
    return is_sound ? count : 0;
}

size_t track_records_next(struct track_records *reader, const struct spool_record **first)
{
    const struct process_track *track = reader->track;
    while (!reader->has_ended && reader->next_block < track->blocks.count) {
        /* The file may be newer than the copy of the state. */
        int64_t left = track->data.records - (int64_t)reader->next_block * SPOOL_BUFFER_RECORDS;
        if (!track->is_thinned && left <= 0)
            return 0;
        size_t count = read_block(reader);
        *first = reader->records;
        if (!count)
            continue;
        if (track->is_thinned)
            return count;
        return MIN(count, (size_t)left);
    }
    if (reader->has_ended || track->data.records <= track->filed_records)
        return 0;
    reader->has_ended = true;
    *first = process_buffer(reader->process, track);
    return spool_track_tail_records(track->data.records);
}
