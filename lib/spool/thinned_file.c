#include "lib/spool/thinned_file.h"

#include "common/file.h"
#include "common/map.h"
#include "format/block.h"
#include "lib/process/clock.h"
#include "lib/spool/spool_room.h"
#include "lib/spool/thinning.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define REWRITE_SUFFIX SPOOL_EVENTS_SUFFIX ".new"

enum {
    ANCHORS_AFTER_SHRINKING = 96, /* at most; there are then at least half as many */
    FEWEST_ANCHORS = 8,
    RECORD_BYTES = 8,      /* packed, roughly */
    QUOTAS_IN_BOUND = 160, /* so the stretches take up to 60% of it */
    SMALLEST_QUOTA = 64,
    RARE_DIVISOR = 4, /* of the bound: the share of the rare calls */
    SHORTEST_RARE_NS = 1000000,
    RARE_DIVISOR_OF_RUN = 1 << 14,
    MOST_UNFOLDED_COUNTS = 4 * FOLDED_TAGS, /* in one digest */
    MOST_PASSES = 8,
    WRITE_BYTES = 1 << 18,
};
#define FULL_SHARE 0.8   /* of the bound: a larger file is thinned further at once */
#define AIMED_SHARE 0.55 /* of the bound: what it is then thinned to */

/* This is allocated when the file first fills, so a run that fits pays nothing. */
static struct work {
    struct thinning thinning;
    int64_t generation;
    size_t most_anchors;
    struct map filed_records; /* by track: how many of its records the file stands for */
    block_bytes blocks;
    struct block block;
    struct spool_record records[SPOOL_BUFFER_RECORDS];
} * work;

static bool add_block(struct block_header header, const struct spool_record *records, size_t count)
{
    work->block.header = header;
    block_pack_some(&work->block, records, count);
    size_t size_bytes = sizeof header + work->block.header.size_bytes;
    if (!ARRAY_RESERVE(work->blocks, size_bytes))
        return false;
    memcpy(work->blocks.items + work->blocks.count, &work->block, size_bytes);
    work->blocks.count += size_bytes;
    return true;
}

/* Turns the output into blocks. Only the last says that the track is `filed_records` far. */
static bool pack_output(uint32_t track, int64_t filed_records)
{
    struct thinning *thinning = &work->thinning;
    const struct spool_record *records = thinning->output.items;
    size_t left = thinning->output.count;
    bool well = !thinning->out_of_memory;
    thinning->output.count = 0;
    while (well && (left || filed_records)) {
        size_t count = MIN(left, SPOOL_BUFFER_RECORDS);
        /* The mark of a rare call stays in one block with the call. */
        if (count < left && (uint8_t)records[count - 1].head == RECORD_RARE)
            count--;
        left -= count;
        struct block_header header = {.track = track | BLOCK_THINNED};
        if (!left) {
            header.first_record = filed_records;
            filed_records = 0;
        }
        well = add_block(header, records, count);
        records += count;
    }
    if (!well)
        errno = ENOMEM;
    return well;
}

static bool write_out(int file, const char *folder, uint64_t *size_bytes)
{
    bool well = spool_room_allows(folder, SPOOL_FOR_TIMELINE, work->blocks.count) &&
                file_write_at(file, work->blocks.items, work->blocks.count, *size_bytes);
    *size_bytes += work->blocks.count;
    work->blocks.count = 0;
    return well;
}

/* Thins the block at `offset`, and moves `offset` past it. */
static bool thin_block(int file, uint64_t *offset, uint64_t end)
{
    struct block_header header;
    errno = EIO;
    if (!block_read_header(file, *offset, end, &header) ||
        !file_read_at(file, &work->block, sizeof header + header.size_bytes, *offset))
        return false;
    *offset += sizeof header + header.size_bytes;
    if (header.track == BLOCK_OF_GENERATION)
        return true;
    size_t count = 0;
    if (!block_unpack_some(&work->block, work->records, &count))
        return false;
    bool is_thinned = header.track & BLOCK_THINNED;
    uint32_t track = header.track & ~BLOCK_THINNED;
    int64_t filed_records = header.first_record;
    if (!is_thinned)
        filed_records += SPOOL_BUFFER_RECORDS;
    thinning_add(&work->thinning, track, work->records, count, is_thinned);
    return (!filed_records || map_put(&work->filed_records, track, (uint64_t)filed_records)) &&
           pack_output(track, 0);
}

static bool copy_thinned(int from, uint64_t from_bytes, int to, uint64_t *to_bytes,
                         const char *folder)
{
    thinning_restart(&work->thinning);
    work->blocks.count = 0;
    bool well = add_block(
        (struct block_header){.track = BLOCK_OF_GENERATION, .first_record = ++work->generation},
        NULL, 0);
    for (uint64_t offset = 0; well && offset < from_bytes;)
        well = thin_block(from, &offset, from_bytes) &&
               (work->blocks.count < WRITE_BYTES || write_out(to, folder, to_bytes));
    for (uint32_t track = 0; well && track < work->thinning.tracks.count; track++) {
        thinning_flush(&work->thinning, track);
        well = pack_output(track, (int64_t)map_get(&work->filed_records, track));
    }
    return well && write_out(to, folder, to_bytes);
}

/* The new file takes the old one's name only when it is whole, so a kill loses nothing. */
static bool rewrite(struct spool_header *header, const struct spool_place *place,
                    uint64_t *size_bytes)
{
    char path[PATH_MAX];
    char new_path[PATH_MAX];
    TEXT_SET(path, "%s" SPOOL_EVENTS_SUFFIX, place->stem);
    TEXT_SET(new_path, "%s" REWRITE_SUFFIX, place->stem);
    SCOPED_FILE from = spool_folder_open_file(place, SPOOL_EVENTS_SUFFIX, O_RDONLY);
    if (from < 0)
        return false;
    SCOPED_FILE to = spool_folder_open_file(place, REWRITE_SUFFIX, O_WRONLY | O_CREAT | O_TRUNC);
    uint64_t new_bytes = 0;
    if (to >= 0 && copy_thinned(from, *size_bytes, to, &new_bytes, place->folder)) {
        header->version = SPOOL_THINNED_VERSION;
        header->rare_ticks = work->thinning.rare_ticks;
        header->folds_tags = work->thinning.folds_tags;
        if (rename(new_path, path) == 0) {
            *size_bytes = new_bytes;
            return true;
        }
    }
    int cause = errno;
    unlink(new_path);
    errno = cause;
    return false;
}

/* Returns whether calls now have to be rarer, for the rare ones to fit their share. */
static bool limit_rare_calls(struct thinning *thinning, uint64_t bound_bytes)
{
    int64_t left = (int64_t)(bound_bytes / RARE_DIVISOR / RECORD_BYTES);
    int64_t shortest_ticks = thinning->rare_ticks;
    /* The highest octaves hold the paths' first calls, which always stay. */
    for (int octave = 53; octave >= 0 && thinning->rare_ticks == shortest_ticks; octave--) {
        left -= thinning->rare_records[octave];
        if (left < 0)
            thinning->rare_ticks = MAX(INT64_C(2) << octave, shortest_ticks);
    }
    return thinning->rare_ticks > shortest_ticks;
}

/* Chooses what to give up in another pass. It returns false if the file may stay as it is. */
static bool tighten(uint64_t size_bytes, uint64_t bound_bytes)
{
    struct thinning *thinning = &work->thinning;
    double share = (double)size_bytes / (double)bound_bytes;
    if (share <= FULL_SHARE)
        return false;
    if (limit_rare_calls(thinning, bound_bytes))
        return true;
    if (!thinning->folds_tags && thinning->largest_digest > MOST_UNFOLDED_COUNTS) {
        thinning->folds_tags = true;
        return true;
    }
    if (thinning->quota > SMALLEST_QUOTA) {
        thinning->quota =
            MAX((int64_t)((double)thinning->quota * AIMED_SHARE / share), SMALLEST_QUOTA);
        return true;
    }
    if (work->most_anchors <= FEWEST_ANCHORS)
        return false;
    work->most_anchors /= 2;
    return true;
}

bool thinned_file_shrink(struct spool_header *header, const struct spool_place *place,
                         uint64_t *size_bytes, uint64_t bound_bytes)
{
    if (!work) {
        work = calloc(1, sizeof *work);
        if (!work)
            return false;
        work->most_anchors = ANCHORS_AFTER_SHRINKING;
        work->thinning.quota =
            MAX((int64_t)(bound_bytes / RECORD_BYTES / QUOTAS_IN_BOUND), SMALLEST_QUOTA);
        work->thinning.rare_ticks = clock_ticks_in(SHORTEST_RARE_NS);
    }
    struct thinning *thinning = &work->thinning;
    thinning->rare_ticks =
        MAX(thinning->rare_ticks, (clock_ticks() - header->first.ticks) / RARE_DIVISOR_OF_RUN);
    for (int pass = 1;; pass++) {
        anchors_update(&thinning->anchors, header, work->most_anchors);
        if (!rewrite(header, place, size_bytes))
            return false;
        if (pass == MOST_PASSES || !tighten(*size_bytes, bound_bytes))
            return true;
    }
}

const block_bytes *thinned_file_pack(struct spool_header *header, uint32_t track,
                                     int64_t first_record, const struct spool_record *records)
{
    anchors_update(&work->thinning.anchors, header, MOST_ANCHORS);
    thinning_add(&work->thinning, track, records, SPOOL_BUFFER_RECORDS, false);
    thinning_flush(&work->thinning, track);
    work->blocks.count = 0;
    if (!pack_output(track, first_record + SPOOL_BUFFER_RECORDS))
        return NULL;
    return &work->blocks;
}

/* Nothing is freed, since another thread may have been at work at the fork. */
void thinned_file_leave_parent(void)
{
    work = NULL;
}
