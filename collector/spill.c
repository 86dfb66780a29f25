#include "collector/spill.h"

#include "common/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { PLAIN_BYTES = 32 << 20, SEGMENT_BYTES = 64 << 20, ALIGNMENT = 64, USES_BETWEEN_RESTS = 4 };

/* The space is reserved, since a full disk would otherwise raise SIGBUS. */
static bool add_segment(struct spill *spill, size_t size_bytes)
{
    char path[PATH_MAX];
    TEXT_SET(path, "%s/mpyprof.XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
    if (!ARRAY_RESERVE(spill->segments, 1))
        return false;
    int file = mkstemp(path);
    if (file < 0)
        return false;
    unlink(path);
    char *start = MAP_FAILED;
    if (posix_fallocate(file, 0, (off_t)size_bytes) == 0)
        start = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (start == MAP_FAILED || !spill->segments.items)
        return false;
    spill->segments.items[spill->segments.count++] = (struct spill_segment){start, size_bytes};
    return true;
}

static void *take(struct spill *spill, size_t size_bytes)
{
    if (!spill)
        return NULL;
    spill->plain_bytes += size_bytes;
    if (spill->plain_bytes < PLAIN_BYTES)
        return NULL;
    size_bytes = roundup(size_bytes + 1, ALIGNMENT);
    struct spill_segment *last = NULL;
    if (spill->segments.count)
        last = &spill->segments.items[spill->segments.count - 1];
    bool fits_last = last && last->size_bytes - last->used_bytes >= size_bytes;
    if (!fits_last && !add_segment(spill, MAX(size_bytes, SEGMENT_BYTES)))
        return NULL;
    last = &spill->segments.items[spill->segments.count - 1];
    last->used_bytes += size_bytes;
    return last->start + last->used_bytes - size_bytes;
}

void *spill_allocate(struct spill *spill, size_t size_bytes)
{
    return take(spill, size_bytes) ?: calloc(1, size_bytes);
}

void *spill_move(struct spill *spill, void *block, size_t size_bytes)
{
    if (!block)
        return NULL;
    void *moved = take(spill, size_bytes);
    if (!moved)
        return block;
    memcpy(moved, block, size_bytes);
    free(block);
    return moved;
}

void spill_free(const struct spill *spill, void *block)
{
    for (size_t i = 0; spill && i < spill->segments.count; i++)
        if ((uintptr_t)block - (uintptr_t)spill->segments.items[i].start <
            spill->segments.items[i].size_bytes)
            return;
    free(block);
}

void spill_rest(struct spill *spill)
{
    if (spill && ++spill->uses % USES_BETWEEN_RESTS == 0)
        FOR_EACH (segment, spill->segments)
            madvise(segment->start, segment->size_bytes, MADV_DONTNEED);
}

void spill_close(struct spill *spill)
{
    FOR_EACH (segment, spill->segments)
        munmap(segment->start, segment->size_bytes);
    free(spill->segments.items);
}
