/*
 * This module follows the innermost frames of a C stack, to learn which libraries a thread runs in.
 * It needs no unwinder, since it keeps track of only the stack pointer, the frame pointer and the
 * return address. Only the sampler's thread may call.
 */
#pragma once

#include "sources/sampler/libraries.h"
#include "sources/sampler/stack_copy.h"

enum { STACK_TOP_WORDS = 4096 };

/* A thread's registers, and the words from its stack pointer upwards. */
struct stack_top {
    struct registers registers;
    size_t word_count;
    uint64_t words[STACK_TOP_WORDS];
};

struct frame_walk {
    const struct stack_top *top;
    uintptr_t address;       /* within the present frame's instruction, or its call */
    struct library *library; /* that holds the address, or NULL */
    uintptr_t stack;
    uintptr_t frame; /* the frame pointer, or 0 if it is not known */
    uintptr_t link;  /* a return address that is still in its register, or 0 */
};

/* The walk begins at the innermost frame. */
struct frame_walk frame_walk_begin(const struct stack_top *top);
/*
 * Moves to the caller. It returns false if the frame has no unwind information that can be
 * followed.
 */
bool frame_walk_step(struct frame_walk *walk);
/*
 * Where frame_walk_step has failed, this moves to the next word that is a return address into a
 * wanted library, or into any library if its callers can be followed. The word may still be one
 * that an earlier call has left behind. It returns false if there is none nearby.
 */
bool frame_walk_search(struct frame_walk *walk, bool (*is_wanted)(const struct library *));
/* This is called after a library was loaded or unloaded. */
void frame_walk_forget(void);
