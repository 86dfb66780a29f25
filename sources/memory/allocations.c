#include "sources/memory/allocations.h"

#include "lib/record/pause.h"
#include "lib/settings/settings.h"
#include "sources/memory/memory_lines.h"
#include "sources/memory/thread_growth.h"

#include <sys/mman.h>

/*
 * A large block always counts, with its own size. Of smaller blocks, one in so many bytes is
 * sampled, and stands for those bytes.
 */
enum { LARGE_BYTES = 256 << 10 };

static THREAD_LOCAL int64_t bytes_to_sample;

/* A forked child has a line before its first recorded call gives it a call path. */
static struct origin origin_of_call(void)
{
    const struct track *track = recorder_current_track;
    struct origin origin = {0};
    if (track)
        origin.node = call_tree_innermost(track);
    if (interpreter.own_site && (track || (tracks_own_track && !pause_is_on)))
        origin.site = interpreter.own_site();
    return origin;
}

ALWAYS_INLINE bool passes(size_t size)
{
    if (UNLIKELY(size >= LARGE_BYTES))
        return false;
    bytes_to_sample -= (int64_t)size;
    return LIKELY(bytes_to_sample >= 0);
}

struct allocation {
    struct origin origin;
    int64_t bytes; /* that it stands for; 0 if it is not sampled */
    bool is_large;
};

/* The intervals vary, so that a loop is not always sampled at the same line. */
static __attribute__((noinline)) struct allocation before(size_t size)
{
    static THREAD_LOCAL uint64_t draws;
    int64_t bytes = 0;
    if (size >= LARGE_BYTES)
        bytes = (int64_t)(size & INT64_MAX);
    while (bytes_to_sample < 0) {
        bytes_to_sample +=
            LARGE_BYTES / 2 + (int64_t)(hash_add((uintptr_t)&draws, draws) % LARGE_BYTES);
        /* A thread's first draw only begins its first interval. */
        if (draws)
            bytes += LARGE_BYTES;
        draws++;
    }
    if (!bytes || guard.in_recorder || !spool || recorder_has_stopped())
        return (struct allocation){0};
    GUARD_SCOPE();
    bool is_large = size >= LARGE_BYTES;
    if (is_large)
        memory_lines_expect();
    else if (thread_growth_is_due(bytes))
        memory_lines_note_allocating(origin_of_call());
    if (!is_large && !settings.memory)
        return (struct allocation){0};
    return (struct allocation){origin_of_call(), bytes, is_large};
}

static void *after(struct allocation allocation, void *block)
{
    if (allocation.bytes && block && block != MAP_FAILED)
        memory_lines_hold(allocation.origin, block, allocation.bytes, allocation.is_large);
    return block;
}

/*
 * This comes before the allocator has the block back, since another thread may get the same address
 * at once.
 */
ALWAYS_INLINE bool release(const void *block)
{
    return UNLIKELY(memory_lines_may_hold(block)) && memory_lines_release(block);
}

#define ALLOCATES(name, parameters, arguments, size) \
    static void *(*real_##name)parameters; /* NOLINT(bugprone-macro-parentheses) */ \
    static __attribute__((noinline)) void *observe_##name parameters \
    { \
        struct allocation allocation = before(size); \
        return after(allocation, real_##name arguments); \
    } \
    static void *wrap_##name parameters \
    { \
        return passes(size) ? real_##name arguments : observe_##name arguments; \
    }
/* clang-format off */
ALLOCATES(malloc, (size_t size), (size), size)
ALLOCATES(calloc, (size_t count, size_t size), (count, size), count * size)
ALLOCATES(realloc, (void *block, size_t size), (block, size), size)
ALLOCATES(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATES(memalign, (size_t alignment, size_t size), (alignment, size), size)
/* Address space that is only reserved, and a file, hold no memory of the program's. */
#define MAPS(name) \
    ALLOCATES(name, (void *at, size_t size, int access, int flags, int file, off_t offset), \
              (at, size, access, flags, file, offset), \
              (access & PROT_WRITE) && (flags & (MAP_ANONYMOUS | MAP_NORESERVE)) == MAP_ANONYMOUS ? size : 0)
MAPS(mmap)
MAPS(mmap64)
/* clang-format on */

static int (*real_posix_memalign)(void **, size_t, size_t);
static int (*real_munmap)(void *, size_t);
static void (*real_free)(void *);

static void *wrap_resizing(void *block, size_t size)
{
    release(block);
    return wrap_realloc(block, size);
}

static int wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    struct allocation allocation = {0};
    if (!passes(size))
        allocation = before(size);
    int error = real_posix_memalign(block, alignment, size);
    if (!error)
        after(allocation, *block);
    return error;
}

static __attribute__((noinline)) void observe_free(void *block)
{
    bool is_awaited = memory_lines_release(block);
    real_free(block);
    if (is_awaited)
        memory_lines_note_freed();
}

static void wrap_free(void *block)
{
    if (UNLIKELY(memory_lines_may_hold(block)))
        observe_free(block);
    else
        real_free(block);
}

static int wrap_munmap(void *block, size_t size)
{
    bool is_awaited = release(block);
    int result = real_munmap(block, size);
    if (is_awaited)
        memory_lines_note_freed();
    return result;
}

#define ROW(name) #name, (void *)wrap_##name, (void **)&real_##name
const struct allocator_function allocator_functions[] = {
    {ROW(malloc)},
    {ROW(calloc)},
    {"realloc", (void *)wrap_resizing, (void **)&real_realloc},
    {ROW(aligned_alloc)},
    {ROW(memalign)},
    {ROW(posix_memalign)},
    {ROW(mmap)},
    {ROW(mmap64)},
    {ROW(free)},
    {ROW(munmap)},
    {NULL},
};
