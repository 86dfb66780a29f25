/*
 * The threads that are sampled. The sampler's thread owns all of this, but for what the signal
 * handler does to the watch of its own thread.
 */
#pragma once

#include "lib/record/interpreter.h"
#include "sources/sampler/unwinder.h"

#include <time.h>

enum { MOST_WATCHES = 1024 };

enum capture_state {
    CAPTURE_IDLE,
    CAPTURE_WANTED,
    CAPTURE_UNDER_WAY,
    CAPTURE_TAKEN,
    CAPTURE_NAMED
};

/* A thread as it was at one moment. */
struct capture {
    int64_t ticks;
    struct spool_frame call; /* its innermost recorded one */
    struct python_stack python;
    struct stack_copy native;
    struct native_stack unwound;
};

struct watch {
    _Atomic int thread_id; /* 0 while the watch is free */
    _Atomic enum capture_state state;
    _Atomic uintptr_t python_state;
    uintptr_t found_state; /* while the interpreter's list is read */
    uintptr_t descriptor;  /* its pthread_t, if Python knows it */
    struct lane *_Atomic lane;
    struct capture *capture; /* mapped once it is needed, and kept */

    int stat_file;
    bool has_timer, muted;
    timer_t timer;
    int event_file;
    int64_t processor_ns;    /* that it had used at the last look */
    uint32_t blocked_sample; /* where it was found blocked then, or 0 */
    bool idle;               /* or it was blocked outside Python, where nobody waits for it */
    bool cut;
    int64_t owed_ticks; /* for which it was seen running, and that its next capture gets */
};

extern HIDDEN struct watch watches[MOST_WATCHES];
extern HIDDEN _Atomic int watch_count; /* none from here on is in use */

/* Takes a table of descriptors for this thread alone, so that the program never meets ours. */
bool watches_start(void);
/* Adds the threads that have begun. */
void watches_refresh(void);
/* Whether any other thread is alive. */
bool watches_find_any(void);
/* For a thread that has ended. */
void watches_remove(struct watch *watch);
/* In the child of a fork. */
void watches_leave_parent(void);

clockid_t watches_clock(const struct watch *watch);

struct thread_status {
    bool running, ended;
    uint64_t blocked_signals;
};

struct thread_status watches_status(const struct watch *watch);
/* False unless the thread is blocked. The kernel tells only its stack pointer and program counter.
 */
bool watches_read_registers(const struct watch *watch, struct registers *registers);
