#include "sources/memory/unfilled_blocks.h"

#include "lib/process/clock.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_BLOCKS = 1024, PAGES_AT_ONCE = 2048, TIME_PER_SCAN_COST = 200 };

struct unfilled_block {
    const char *start;
    int64_t bytes;
    uint32_t line;
    int64_t given_bytes;
    int64_t gained_bytes;  /* found by a scan, and not yet settled */
    int64_t ignored_bytes; /* resident, though the process has not grown by them */
};

static struct unfilled_block blocks[MOST_BLOCKS];
static size_t block_count;
static bool is_stale;
static int64_t scan_due_ticks;

static struct unfilled_block *find(const void *start)
{
    for (size_t i = 0; i < block_count; i++)
        if (blocks[i].start == start)
            return &blocks[i];
    return NULL;
}

static void drop(struct unfilled_block *block)
{
    *block = blocks[--block_count];
}

/*
 * Returns -1 if the block is no longer mapped. With `stops_at_gap`, it may leave out what follows a
 * gap.
 */
static int64_t resident_bytes_of(const struct unfilled_block *block, bool stops_at_gap)
{
    static unsigned char is_resident[PAGES_AT_ONCE];
    size_t page_bytes = (size_t)getpagesize();
    uintptr_t end = (uintptr_t)block->start + (size_t)block->bytes;
    int64_t resident_pages = 0;
    for (uintptr_t at = (uintptr_t)block->start / page_bytes * page_bytes; at < end;
         at += PAGES_AT_ONCE * page_bytes) {
        size_t pages = MIN(howmany(end - at, page_bytes), (size_t)PAGES_AT_ONCE);
        if (mincore((void *)at, pages * page_bytes, is_resident) != 0)
            return -1;
        for (size_t i = 0; i < pages; i++)
            resident_pages += is_resident[i] & 1;
        if (stops_at_gap && !(is_resident[pages - 1] & 1))
            break;
    }
    return MIN(resident_pages * (int64_t)page_bytes, block->bytes);
}

int64_t unfilled_blocks_add(const void *block, int64_t bytes, uint32_t line)
{
    /* A block that lay here has been freed unseen. */
    const char *start = block;
    for (size_t i = block_count; i-- > 0;)
        if (blocks[i].start < start + bytes && start < blocks[i].start + blocks[i].bytes)
            drop(&blocks[i]);
    struct unfilled_block added = {.start = start, .bytes = bytes, .line = line};
    /* Memory that the allocator reuses comes before any that it adds. */
    added.given_bytes = resident_bytes_of(&added, true);
    if (added.given_bytes < 0 || added.given_bytes == bytes || block_count == MOST_BLOCKS)
        return bytes;
    blocks[block_count++] = added;
    return added.given_bytes;
}

bool unfilled_blocks_has(const void *block)
{
    return find(block);
}

int64_t unfilled_blocks_remove(const void *block, int64_t bytes)
{
    struct unfilled_block *found = find(block);
    if (!found)
        return bytes;
    int64_t given_bytes = found->given_bytes;
    drop(found);
    return given_bytes;
}

void unfilled_blocks_expire(void)
{
    is_stale = true;
}

bool unfilled_blocks_are_stale(void)
{
    return is_stale && block_count;
}

static int64_t scan_block(struct unfilled_block *block)
{
    int64_t resident_bytes = resident_bytes_of(block, false);
    if (resident_bytes < 0) {
        drop(block);
        return 0;
    }
    block->gained_bytes = MAX(resident_bytes - block->given_bytes - block->ignored_bytes, 0);
    return block->gained_bytes;
}

int64_t unfilled_blocks_scan(const void *urgent)
{
    if (!unfilled_blocks_are_stale() || clock_ticks() < scan_due_ticks) {
        if (!urgent)
            return 0;
        struct unfilled_block *block = find(urgent);
        if (!block)
            return 0;
        return scan_block(block);
    }
    int64_t start_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t bytes = 0;
    for (size_t i = block_count; i-- > 0;)
        bytes += scan_block(&blocks[i]);
    int64_t cost_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    scan_due_ticks = clock_ticks() + clock_ticks_in(cost_ns * TIME_PER_SCAN_COST);
    is_stale = false;
    return bytes;
}

static int64_t settle_block(struct unfilled_block *block, int64_t most_bytes,
                            void (*give)(uint32_t line, int64_t bytes))
{
    int64_t bytes = MIN(block->gained_bytes, most_bytes);
    block->given_bytes += bytes;
    block->ignored_bytes += block->gained_bytes - bytes;
    block->gained_bytes = 0;
    if (bytes)
        give(block->line, bytes);
    if (block->given_bytes == block->bytes)
        drop(block);
    return bytes;
}

/*
 * Pages that have only been read seem resident, though all are the kernel's one page of zeros. So a
 * block comes last if it has gained more than the process has, or has so far mostly been read. If
 * most of its gain is left unexplained, it has been read, and the growth is another's.
 */
int64_t unfilled_blocks_settle(int64_t most_bytes, void (*give)(uint32_t line, int64_t bytes))
{
    int64_t left_bytes = most_bytes;
    for (size_t i = block_count; i-- > 0;) {
        bool was_mostly_read = blocks[i].ignored_bytes > blocks[i].given_bytes;
        if (!was_mostly_read && blocks[i].gained_bytes <= left_bytes)
            left_bytes -= settle_block(&blocks[i], left_bytes, give);
    }
    for (size_t i = block_count; i-- > 0;) {
        bool was_only_read = blocks[i].gained_bytes / 2 > left_bytes;
        left_bytes -= settle_block(&blocks[i], was_only_read ? 0 : left_bytes, give);
    }
    return most_bytes - left_bytes;
}

void unfilled_blocks_hurry(void)
{
    scan_due_ticks = 0;
}

void unfilled_blocks_leave_parent(void)
{
    for (size_t i = 0; i < block_count; i++)
        blocks[i].line = 0;
}
