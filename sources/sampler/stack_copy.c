#include "sources/sampler/stack_copy.h"

#include "common/safe_read.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    FIRST_MAPPING_BYTES = 64 << 10,
    RED_ZONE_BYTES = 128,
    SHORT_COPY_BYTES = 1 << 20, /* of a stack whose root is out of reach */
    LARGE_FRAME_BYTES = 256 << 10,
    FRAME_EDGE_BYTES = 16 << 10
};

/*
 * Copying takes the program's time, and an unwinder reads only the edges of a frame. So the middle
 * of a large one is left out, for as long as its return address stays in place. OpenBLAS's LU
 * recurses with frames of half a MiB, and Fortran's automatic arrays are larger still.
 */
static void find_gaps(struct stack_copy *copy, uintptr_t end, const struct native_stack *last)
{
    for (size_t i = last->count; i-- > 1 && copy->gap_count < STACK_COPY_GAPS;) {
        uintptr_t bottom = last->frames[i - 1].stack;
        uintptr_t top = last->frames[i].stack;
        if (top < bottom + LARGE_FRAME_BYTES)
            continue;
        if (bottom < copy->start || top > end ||
            safe_read_word(top - sizeof(uintptr_t)) != last->frames[i].address + 1)
            return;
        copy->gaps[copy->gap_count++] =
            (struct stack_gap){bottom + FRAME_EDGE_BYTES, top - FRAME_EDGE_BYTES};
    }
}

/*
 * Returns how many of these bytes there is room for. What the copy held is lost. It makes bare
 * system calls, since UCX and Open MPI rewrite libc's functions: their hooks take locks, and while
 * UCX rewrites one, whoever calls it spins until the thread that we have interrupted goes on.
 */
static size_t make_room(struct stack_copy *copy, size_t size_bytes)
{
    if (size_bytes <= copy->mapped_bytes)
        return size_bytes;
    size_t larger_bytes = FIRST_MAPPING_BYTES;
    while (larger_bytes < size_bytes)
        larger_bytes *= 2;
    void *larger = (void *)syscall(SYS_mmap, NULL, larger_bytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    if (larger == MAP_FAILED)
        return copy->mapped_bytes;
    if (copy->bytes)
        syscall(SYS_munmap, copy->bytes, copy->mapped_bytes);
    copy->bytes = larger;
    copy->mapped_bytes = larger_bytes;
    return size_bytes;
}

static bool copy_up_to(struct stack_copy *copy, uintptr_t end)
{
    uintptr_t next = copy->start + copy->size_bytes;
    copy->size_bytes += safe_read_some(copy->bytes + copy->size_bytes, next, end - next);
    return copy->start + copy->size_bytes == end;
}

void stack_copy_take(struct stack_copy *copy, uintptr_t end, const struct native_stack *last)
{
    copy->start = copy->registers.values[REGISTER_STACK] - RED_ZONE_BYTES;
    copy->size_bytes = copy->gap_count = 0;
    size_t depth_bytes = end - copy->start;
    if (depth_bytes > SHORT_COPY_BYTES &&
        (depth_bytes > STACK_COPY_BYTES || last->count == NATIVE_STACK_FRAMES))
        end = copy->start + SHORT_COPY_BYTES;
    end = copy->start + make_room(copy, end - copy->start);
    if (end - copy->start > LARGE_FRAME_BYTES)
        find_gaps(copy, end, last);
    for (size_t i = copy->gap_count; i-- > 0;) {
        if (!copy_up_to(copy, copy->gaps[i].start))
            return;
        copy->size_bytes = copy->gaps[i].end - copy->start;
    }
    copy_up_to(copy, end);
}
