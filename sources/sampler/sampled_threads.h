/*
 * This module keeps the table of threads that are sampled. The sampler's thread owns it, except
 * that the signal handler fills in the capture of the thread that it runs on.
 */
#pragma once

#include "lib/record/interpreter.h"
#include "sources/sampler/kernel_time.h"
#include "sources/sampler/unwinder.h"

#include <time.h>

enum { MOST_SAMPLED_THREADS = 1024 };

enum capture_state {
    CAPTURE_IDLE,
    CAPTURE_WANTED,
    CAPTURE_UNDER_WAY,
    CAPTURE_TAKEN,
    CAPTURE_NAMED
};

/* An unheard call that the latest samples have all been in, or several such in one frame. */
struct sighting {
    struct long_call call;
    uint64_t id;      /* 0 if there is none */
    int64_t calls;    /* its node's count, which any further call that is heard changes */
    uint32_t windows; /* that had heard a call, when it was last known to go on */
    bool is_long;
};

/* A thread as it was at one moment. */
struct capture {
    int64_t ticks;
    int64_t probe_ticks;     /* 0 unless the thread itself took the capture */
    struct spool_frame call; /* its innermost recorded one */
    uint32_t counted_calls;  /* that were running; `call` has the node of the innermost */
    /*
     * Unless `timed_node` is 0, `call` and `counted_calls` are yet to be found from it and `timed`
     * (unseen_samples.h).
     */
    uint32_t timed_node;
    struct timed_calls timed;
    int64_t listening_since_ticks;
    struct mode_times times; /* these two are set only if the thread was running */
    bool may_have_faulted;   /* it was not returning from a system call */
    bool holds_gil;          /* and another thread was waiting for it */
    struct sighting sightings[MOST_LONG_CALLS]; /* by depth; they outlast the capture */
    struct python_stack python;
    struct stack_copy native;
    struct native_stack unwound; /* mapped only if stacks are sampled */
};

struct sampled_thread {
    _Atomic int thread_id; /* 0 while the entry is free */
    _Atomic enum capture_state state;
    _Atomic uintptr_t python_state;
    uintptr_t found_state; /* while the interpreter's list is read */
    uintptr_t descriptor;  /* its pthread_t, if Python knows it */
    struct track *_Atomic track;
    struct capture *capture; /* mapped once it is needed, and kept */

    int listed_id; /* in /proc, which may be that of an outer pid namespace */
    int stat_file;
    bool has_timer;
    bool had_capture;          /* when Python's threads were last listed */
    int timer;                 /* the kernel's number for it */
    int64_t processor_ns;      /* that it had used at the last look */
    enum sample_state blocked; /* how it was found blocked then, or SAMPLE_RUNNING */
    uint32_t blocked_path;     /* and where, if stacks are sampled */
    bool idle;                 /* or it was blocked outside Python, where nobody waits for it */
    bool cut;                  /* its last stack could not be unwound to the root */
    int64_t pending_ticks;     /* seen running; charged to its next capture */
    struct kernel_meter kernel;
};

extern HIDDEN struct sampled_thread sampled_threads[MOST_SAMPLED_THREADS];
extern HIDDEN _Atomic int sampled_thread_count; /* none from here on is in use */

/*
 * Takes a table of descriptors for this thread alone, so that the program never meets ours. They
 * end with the thread, and its successor calls this again.
 */
bool sampled_threads_start(void);
/* Adds the threads that have begun. */
void sampled_threads_refresh(void);
/* Whether any other thread is alive. */
bool sampled_threads_find_any(void);
/* Removes a thread that has ended. */
void sampled_threads_remove(struct sampled_thread *thread);
/* This is called in the child of a fork. */
void sampled_threads_leave_parent(void);

clockid_t sampled_threads_clock(const struct sampled_thread *thread);

struct thread_status {
    bool running;
    bool ended;
    uint64_t blocked_signals;
};

struct thread_status sampled_threads_status(const struct sampled_thread *thread);
/*
 * Returns SAMPLE_RUNNING unless the thread is blocked. The kernel tells a blocked thread's stack
 * pointer and program counter.
 */
enum sample_state sampled_threads_read_registers(const struct sampled_thread *thread,
                                                 struct registers *registers);
