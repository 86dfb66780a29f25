#include "lib/spool/spool_mapping.h"

#include "common/file.h"
#include "lib/spool/spool_room.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { GROWTH_BYTES = 256 << 10, SMALLEST_PAGE_BYTES = 4096 };

static size_t rounded(size_t size_bytes)
{
    return (size_bytes + GROWTH_BYTES - 1) / GROWTH_BYTES * GROWTH_BYTES;
}

/* Touching a mapped page that has no disk block behind it raises SIGBUS on a full disk. */
static bool allocate_blocks(int file, size_t from, size_t to)
{
    do
        errno = posix_fallocate(file, (off_t)from, (off_t)(to - from));
    while (errno == EINTR);
    return !errno;
}

/* The kernel writes to each page for us, and so reports a full disk as EFAULT and not by SIGBUS. */
static bool allocate_blocks_by_path(const struct spool_mapping *mapping,
                                    const struct spool_place *place, size_t to)
{
    char path[PATH_MAX];
    if (!TEXT_SET(path, "%s" SPOOL_STATE_SUFFIX, place->stem) || truncate(path, (off_t)to) != 0)
        return false;
    for (size_t offset = mapping->usable_bytes; offset < to; offset += SMALLEST_PAGE_BYTES) {
        struct timespec *written = (struct timespec *)(mapping->base + offset);
        if (syscall(SYS_clock_getres, CLOCK_MONOTONIC, written) != 0) {
            errno = ENOSPC;
            return false;
        }
        *written = (struct timespec){0};
    }
    return true;
}

/*
 * Returns an address with nothing after it, so that the mapping can be extended in place. Linux
 * fills the address space from its ends, and from a sixth, a third and two thirds of the way up to
 * the stack. Seven sixteenths is terabytes from any of those. A forked child gets the next such
 * address.
 */
static char *next_quiet_address(void)
{
    static uintptr_t taken;
    uintptr_t on_first_stack = getauxval(AT_RANDOM);
    return (char *)((on_first_stack / 16 * 7 / SPOOL_MAX_BYTES + taken++) * SPOOL_MAX_BYTES);
}

static char *map(void *wanted, size_t size_bytes, int file)
{
    return mmap(wanted, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

bool spool_mapping_open(struct spool_mapping *mapping, const struct spool_place *place, int file,
                        size_t size_bytes)
{
    size_bytes = rounded(size_bytes);
    if (!file_size_allowed(size_bytes) ||
        !spool_room_allows(place->folder, SPOOL_FOR_TOTALS, size_bytes) ||
        !allocate_blocks(file, 0, size_bytes))
        return false;
    char *wanted = next_quiet_address();
    *mapping = (struct spool_mapping){map(wanted, size_bytes, file), size_bytes, size_bytes};
    /* Anywhere else, as under a sanitizer, the only way to be sure of room is to take it now. */
    if (mapping->base != wanted && mapping->base != MAP_FAILED) {
        munmap(mapping->base, size_bytes);
        mapping->mapped_bytes = SPOOL_MAX_BYTES;
        mapping->base = map(NULL, mapping->mapped_bytes, file);
    }
    if (mapping->base == MAP_FAILED)
        return false;
    /* Read-ahead would bring in, and count against the job, pages that are never used. */
    madvise(mapping->base, mapping->mapped_bytes, MADV_RANDOM);
    return true;
}

bool spool_mapping_grow(struct spool_mapping *mapping, const struct spool_place *place,
                        size_t size_bytes)
{
    size_bytes = rounded(size_bytes);
    errno = EFBIG;
    if (size_bytes > SPOOL_MAX_BYTES || !file_size_allowed(size_bytes) ||
        !spool_room_allows(place->folder, SPOOL_FOR_TOTALS, size_bytes - mapping->usable_bytes))
        return false;
    if (size_bytes > mapping->mapped_bytes) {
        if (mremap(mapping->base, mapping->mapped_bytes, size_bytes, 0) == MAP_FAILED)
            return false;
        mapping->mapped_bytes = size_bytes;
    }
    SCOPED_FILE file = spool_folder_open_file(place, SPOOL_STATE_SUFFIX, O_RDWR);
    bool grown = false;
    if (file >= 0)
        grown = allocate_blocks(file, mapping->usable_bytes, size_bytes);
    else if (errno == EMFILE || errno == ENFILE)
        grown = allocate_blocks_by_path(mapping, place, size_bytes);
    if (grown)
        mapping->usable_bytes = size_bytes;
    return grown;
}

void spool_mapping_blank(const struct spool_mapping *mapping)
{
    (void)mmap(mapping->base, mapping->mapped_bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
}
