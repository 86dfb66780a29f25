#include "lib/spool/spool_events.h"

#include "common/file.h"
#include "format/block.h"
#include "lib/process/clock.h"
#include "lib/spool/spool_room.h"
#include "lib/spool/thinned_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_HELD_BYTES = 16 << 20 };

static uint64_t file_bytes;
static uint64_t shrunk_bytes; /* the file's size when it was last thinned, or 0 */
static struct {
    char *blocks;
    size_t size_bytes;
} held;

static bool write_blocks(const struct spool_place *place, const void *blocks, size_t size_bytes)
{
    if (!spool_room_allows(place->folder, SPOOL_FOR_TIMELINE, size_bytes))
        return false;
    SCOPED_FILE file = spool_folder_open_file(place, SPOOL_EVENTS_SUFFIX, O_WRONLY);
    bool written = file >= 0 && file_write_at(file, blocks, size_bytes, file_bytes);
    if (written)
        file_bytes += size_bytes;
    return written;
}

bool spool_events_write_held(struct spool_header *header, const struct spool_place *place)
{
    if (!held.size_bytes)
        return true;
    if (!write_blocks(place, held.blocks, held.size_bytes))
        return false;
    free(held.blocks);
    memset(&held, 0, sizeof held);
    header->held_since_ticks = header->held_events = 0;
    return true;
}

/* The header says what is held, so that the loss is stated if the process ends like this. */
static bool hold(struct spool_header *header, const void *blocks, size_t size_bytes,
                 const struct spool_record *records)
{
    if (errno == ENOENT || held.size_bytes + size_bytes > MOST_HELD_BYTES)
        return false;
    header->held_for = spool_shortfall_of(errno);
    char *larger = realloc(held.blocks, held.size_bytes + size_bytes);
    if (!larger)
        return false;
    memcpy(larger + held.size_bytes, blocks, size_bytes);
    held.blocks = larger;
    held.size_bytes += size_bytes;
    int64_t first_end_ticks = 0;
    for (int i = SPOOL_BUFFER_RECORDS; i-- > 0;) {
        if (records[i].head & RECORD_CALL) {
            first_end_ticks = records[i].call.end_ticks;
            header->held_events++;
        }
    }
    if (!header->held_since_ticks ||
        (first_end_ticks && first_end_ticks < header->held_since_ticks))
        header->held_since_ticks = first_end_ticks ? first_end_ticks : clock_ticks();
    return true;
}

/* A file that could not be thinned to its bound may grow by a quarter before the next attempt. */
static bool is_full(uint64_t bound_bytes)
{
    return file_bytes + sizeof(struct block) / 2 > bound_bytes &&
           file_bytes > shrunk_bytes + shrunk_bytes / 4;
}

/* Thinning needs two descriptors, and can wait while the program has taken them all. */
static bool has_descriptors(const struct spool_place *place)
{
    SCOPED_FILE first = spool_folder_open_file(place, SPOOL_EVENTS_SUFFIX, O_RDONLY);
    SCOPED_FILE second = spool_folder_open_file(place, SPOOL_EVENTS_SUFFIX, O_RDONLY);
    return first >= 0 && second >= 0;
}

bool spool_events_append(struct spool_header *header, const struct spool_place *place,
                         uint32_t track, int64_t first_record, const struct spool_record *records,
                         uint64_t bound_bytes)
{
    static struct block block;
    if (is_full(bound_bytes) && !held.size_bytes) {
        if (has_descriptors(place)) {
            if (!thinned_file_shrink(header, place, &file_bytes, bound_bytes))
                return false;
            shrunk_bytes = file_bytes;
        } else if (file_bytes > 2 * bound_bytes + MOST_HELD_BYTES) {
            return false;
        }
    }
    const void *blocks = &block;
    size_t size_bytes;
    if (shrunk_bytes) {
        const block_bytes *thinned = thinned_file_pack(header, track, first_record, records);
        if (!thinned)
            return false;
        blocks = thinned->items;
        size_bytes = thinned->count;
    } else {
        block.header = (struct block_header){track, 0, first_record};
        block_pack(&block, records);
        size_bytes = sizeof block.header + block.header.size_bytes;
    }
    return (spool_events_write_held(header, place) && write_blocks(place, blocks, size_bytes)) ||
           hold(header, blocks, size_bytes, records);
}

/* The blocks are not freed, since another thread may have been moving them at the fork. */
void spool_events_leave_parent(void)
{
    memset(&held, 0, sizeof held);
    file_bytes = 0;
    shrunk_bytes = 0;
    thinned_file_leave_parent();
}
