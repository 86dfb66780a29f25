/*
 * Follows a copy of a thread's C stack to its root, on the sampler's thread. libunwind treats the
 * copy as another process, so it never takes the loader's lock nor follows a wild pointer.
 */
#ifndef MPYPROF_UNWINDER_H
#define MPYPROF_UNWINDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* By DWARF's numbers, with the program counter last. */
#if defined(__x86_64__)
enum { REGISTER_FRAME = 6, REGISTER_STACK = 7, REGISTER_COUNTER = 16, REGISTER_COUNT };
#else
enum { REGISTER_FRAME = 29, REGISTER_LINK, REGISTER_STACK, REGISTER_COUNTER, REGISTER_COUNT };
#endif

enum { STACK_COPY_BYTES = 1 << 20, NATIVE_STACK_FRAMES = 2048, STACK_RED_ZONE_BYTES = 128 };

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint64_t known; /* a bit for each */
};

struct stack_copy {
    struct registers registers;
    uintptr_t start;
    size_t size_bytes;
    _Alignas(8) uint8_t bytes[STACK_COPY_BYTES];
};

/* Innermost first. */
struct native_stack {
    size_t count;
    bool rooted;
    struct native_frame {
        uintptr_t address; /* within the running instruction, or the call */
        uintptr_t stack;
    } frames[NATIVE_STACK_FRAMES];
};

/* Without libunwind, a stack is its innermost frame. */
bool unwinder_start(void);
/* After libraries have come or gone. */
void unwinder_forget(void);
/* `stack` holds the last result for this thread, or is empty. */
void unwinder_follow(const struct stack_copy *copy, struct native_stack *stack);

#endif
