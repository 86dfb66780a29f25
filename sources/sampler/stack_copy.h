/*
 * This module copies a thread's registers and C stack, and describes the frames that are found in
 * the copy.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Registers go by DWARF's numbers, with the program counter last. */
#if defined(__x86_64__)
enum { REGISTER_FRAME = 6, REGISTER_STACK = 7, REGISTER_COUNTER = 16, REGISTER_COUNT };
#else
enum { REGISTER_FRAME = 29, REGISTER_LINK, REGISTER_STACK, REGISTER_COUNTER, REGISTER_COUNT };
#endif

enum { STACK_COPY_BYTES = 8 << 20, STACK_COPY_GAPS = 32, NATIVE_STACK_FRAMES = 2048 };

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint64_t known; /* a bit for each */
};

struct stack_copy {
    struct registers registers;
    uintptr_t start;
    size_t size_bytes;
    size_t gap_count;
    /* Ranges that were not copied, outermost first. */
    struct stack_gap {
        uintptr_t start;
        uintptr_t end;
    } gaps[STACK_COPY_GAPS];
    uint8_t *bytes; /* mapped as needed, and kept */
    size_t mapped_bytes;
};

/* The innermost frame comes first. */
struct native_stack {
    size_t count;
    bool rooted;
    struct native_frame {
        uintptr_t address; /* within the running instruction, or the call */
        uintptr_t stack;
    } frames[NATIVE_STACK_FRAMES];
};

/*
 * Copies from the stack pointer in `copy->registers` up to `end`. `last` is what the thread's last
 * copy held, or is empty. It is safe in a signal handler, and sets errno.
 */
void stack_copy_take(struct stack_copy *copy, uintptr_t end, const struct native_stack *last);

/* Returns false if the word was not copied. */
static inline bool stack_copy_read(const struct stack_copy *copy, uintptr_t address, uint64_t *word)
{
    if (copy->size_bytes < sizeof *word || address - copy->start > copy->size_bytes - sizeof *word)
        return false;
    for (size_t i = 0; i < copy->gap_count; i++)
        if (address + sizeof *word > copy->gaps[i].start && address < copy->gaps[i].end)
            return false;
    memcpy(word, copy->bytes + (address - copy->start), sizeof *word);
    return true;
}
