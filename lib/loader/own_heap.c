#include "lib/loader/own_heap.h"

#include "common/compiler.h"
#include "common/file.h"
#include "common/hash.h"
#include "common/safe_read.h"
#include "common/text.h"
#include "lib/loader/loaded_objects.h"
#include "lib/process/guard.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEAP_BITS = 22, HEAP_BYTES = 1 << HEAP_BITS, SMALLEST_PAGE_BYTES = 4096 };

/* A block holds 2 to the power of `bits` bytes. Blocks are reused, and never split or joined. */
struct block {
    struct block *next_free;
    size_t bits;
    char bytes[];
};

/* A block that is a mapping of its own. */
struct mapping {
    uint64_t mark;
    size_t size_bytes;
    char bytes[];
};

static char *heap;
static size_t used_bytes;
/* Only one thread takes from these lists, so they need no lock. */
static struct block *_Atomic free_blocks[HEAP_BITS + 1];
static THREAD_LOCAL bool adopted;
/* Blocks of the usual allocator that wait to be freed, linked through their first words. */
static void *_Atomic postponed;

/* The program's allocator. Calls by name would come back here. */
static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
} usual;

static struct block *block_of(void *bytes)
{
    if (!heap || (uintptr_t)bytes - (uintptr_t)heap >= HEAP_BYTES)
        return NULL;
    return (struct block *)bytes - 1;
}

static uint64_t mark_of(const struct mapping *mapping)
{
    return hash_add(HASH_MULTIPLIER, (uintptr_t)mapping);
}

/* Whoever made the block, what is read here lies on the block's own page. */
__attribute__((no_sanitize("address", "thread"))) static struct mapping *mapping_of(void *bytes)
{
    if ((uintptr_t)bytes % SMALLEST_PAGE_BYTES != sizeof(struct mapping))
        return NULL;
    struct mapping *mapping = (struct mapping *)bytes - 1;
    if (mapping->mark != mark_of(mapping))
        return NULL;
    return mapping;
}

/* MPI libraries patch libc's mmap and munmap with code that locks. */
static void *map(size_t size_bytes)
{
    if (size_bytes > PTRDIFF_MAX)
        return NULL;
    struct mapping *mapping =
        (struct mapping *)syscall(SYS_mmap, NULL, sizeof *mapping + size_bytes,
                                  PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (mapping == MAP_FAILED)
        return NULL;
    *mapping = (struct mapping){.mark = mark_of(mapping), .size_bytes = size_bytes};
    return mapping->bytes;
}

static void *take(size_t size_bytes)
{
    if (guard.holds_locks)
        return map(size_bytes);
    if (!adopted || size_bytes > HEAP_BYTES)
        return NULL;
    size_t bits = 4;
    while ((size_t)1 << bits < size_bytes)
        bits++;
    struct block *block = free_blocks[bits];
    while (block && !atomic_compare_exchange_weak(&free_blocks[bits], &block, block->next_free))
        continue;
    size_t block_bytes = sizeof *block + ((size_t)1 << bits);
    if (!block && used_bytes + block_bytes < HEAP_BYTES) {
        block = (struct block *)(heap + used_bytes);
        block->bits = bits;
        used_bytes += block_bytes;
    }
    /* Once the thread has an arena, nothing is gained by keeping away from the usual allocator. */
    adopted = block != NULL;
    if (!block)
        return NULL;
    return block->bytes;
}

static void free_usual(void *bytes)
{
    bool must_wait = adopted || guard.holds_locks;
    if (must_wait && bytes) {
        void **link = bytes;
        *link = postponed;
        while (!atomic_compare_exchange_weak(&postponed, link, bytes))
            continue;
    } else if (!must_wait) {
        usual.free(bytes);
        if (!postponed)
            return;
        void *waiting = atomic_exchange(&postponed, NULL);
        while (waiting) {
            void *next = *(void **)waiting;
            usual.free(waiting);
            waiting = next;
        }
    }
}

static void *heap_malloc(size_t size_bytes)
{
    void *bytes = take(size_bytes);
    if (bytes || guard.holds_locks)
        return bytes;
    return usual.malloc(size_bytes);
}

static size_t array_bytes(size_t count, size_t item_bytes)
{
    size_t size_bytes;
    if (__builtin_mul_overflow(count, item_bytes, &size_bytes))
        return SIZE_MAX;
    return size_bytes;
}

static void *heap_calloc(size_t count, size_t item_bytes)
{
    void *bytes = take(array_bytes(count, item_bytes));
    if (guard.holds_locks)
        return bytes;
    if (!bytes)
        return usual.calloc(count, item_bytes);
    return memset(bytes, 0, count * item_bytes);
}

static void heap_free(void *bytes)
{
    struct mapping *mapping = mapping_of(bytes);
    if (mapping) {
        syscall(SYS_munmap, mapping, sizeof *mapping + mapping->size_bytes);
        return;
    }
    struct block *block = block_of(bytes);
    if (!block) {
        free_usual(bytes);
        return;
    }
    struct block *_Atomic *list = &free_blocks[block->bits];
    block->next_free = *list;
    while (!atomic_compare_exchange_weak(list, &block->next_free, block))
        continue;
}

/* The old block's size is not known, so whatever can be read beyond it is copied too. */
static void *realloc_usual(void *bytes, size_t size_bytes)
{
    void *moved = take(size_bytes);
    if (!moved && guard.holds_locks)
        return NULL;
    if (moved && safe_read_some(moved, (uintptr_t)bytes, size_bytes)) {
        free_usual(bytes);
        return moved;
    }
    heap_free(moved);
    return usual.realloc(bytes, size_bytes);
}

static void *heap_realloc(void *bytes, size_t size_bytes)
{
    const struct block *block = block_of(bytes);
    const struct mapping *mapping = mapping_of(bytes);
    if (!block && !mapping) {
        if (!bytes)
            return heap_malloc(size_bytes);
        return realloc_usual(bytes, size_bytes);
    }
    size_t held_bytes = mapping ? mapping->size_bytes : (size_t)1 << block->bits;
    if (size_bytes <= held_bytes)
        return bytes;
    void *larger = heap_malloc(size_bytes);
    if (larger) {
        memcpy(larger, bytes, held_bytes);
        heap_free(bytes);
    }
    return larger;
}

static void *heap_reallocarray(void *bytes, size_t count, size_t item_bytes)
{
    return heap_realloc(bytes, array_bytes(count, item_bytes));
}

static char *heap_strdup(const char *text)
{
    size_t size_bytes = strlen(text) + 1;
    char *copy = heap_malloc(size_bytes);
    if (!copy)
        return NULL;
    return memcpy(copy, text, size_bytes);
}

static bool choose(struct import *import, void *unused)
{
    (void)unused;
    static const struct {
        const char *name;
        void *function;
    } replacements[] = {{"malloc", heap_malloc},   {"calloc", heap_calloc},
                        {"realloc", heap_realloc}, {"reallocarray", heap_reallocarray},
                        {"strdup", heap_strdup},   {"free", heap_free}};
    for (size_t i = 0; i < COUNT_OF(replacements); i++)
        if (strcmp(import->name, replacements[i].name) == 0)
            import->address = replacements[i].function;
    return true;
}

void own_heap_install(void)
{
    static atomic_flag is_installed = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&is_installed))
        return;
    Dl_info info;
    struct link_map *library;
    /* Linked statically, we share our imports with the program, and leave them alone. */
    if (!dladdr1(&heap, &info, (void **)&library, RTLD_DL_LINKMAP) ||
        !text_starts_with(path_base(library->l_name), "libmpyprof"))
        return;
    void *memory = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED)
        heap = memory;
    usual =
        (__typeof__(usual)){.malloc = malloc, .calloc = calloc, .realloc = realloc, .free = free};
    loaded_objects_rebind(library, choose, NULL);
}

void own_heap_adopt(void)
{
    adopted = heap;
}
