/*
 * This module holds what the sampler's signal copies for native_threads.h: the top of a thread's C
 * stack and, for a worker, the Python frames of the thread that gave it its work.
 */
#pragma once

#include "sources/sampler/frame_walk.h"
#include "sources/sampler/sampled_threads.h"

enum team_capture_state {
    TEAM_CAPTURE_IDLE,
    TEAM_CAPTURE_WANTED,
    TEAM_CAPTURE_UNDER_WAY,
    TEAM_CAPTURE_SPOILED, /* while it was under way, code may have been freed */
    TEAM_CAPTURE_TAKEN,
    TEAM_CAPTURE_NAMED,
};

struct team_capture {
    _Atomic enum team_capture_state state;
    bool is_of_worker; /* it is set with the request */
    bool is_in_call;
    int64_t ticks;
    int64_t processor_ns; /* that the thread had used */
    struct stack_top top;
    struct python_stack starter;
};

/* The Python thread that last started a parallel region, or 0. */
extern HIDDEN _Atomic uintptr_t team_captures_starter_state;

/*
 * The sampler's thread calls this. The capture is mapped once it is needed, and the result is NULL
 * if that fails.
 */
struct team_capture *team_captures_of(const struct sampled_thread *thread);
/* Returns NULL unless the capture has been mapped. */
struct team_capture *team_captures_find(const struct sampled_thread *thread);
/* Copies the words above the stack pointer in `top->registers`. */
void team_captures_copy_stack(struct stack_top *top);

/* The signal handler calls this. It does nothing unless a capture is wanted. */
void team_captures_take(const struct sampled_thread *thread, const struct registers *registers,
                        bool is_in_call);
/* Does the work of capture_name_all for these captures. The caller holds that function's lock. */
void team_captures_name_all(void);
/* This is called in the child of a fork. */
void team_captures_leave_parent(void);
