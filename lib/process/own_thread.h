/*
 * This module runs mpyprof's own threads, which take none of the program's signals. Such a thread
 * ends wherever the program needs to be without it, and a new one then goes on with its work. It
 * has no privileges that the program has given up, and the child of a fork has no such thread. Any
 * of the program's threads may call, unless stated, and all calls keep errno.
 */
#pragma once

#include "lib/process/privileges.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The owner keeps it in static memory, and sets the first two fields. */
struct own_thread {
    /* Each thread in turn calls this. It returns false if no other thread need follow. */
    bool (*work)(void);
    /* This is told whenever the work is left without a thread. It may be NULL. */
    void (*on_loss)(void);

    struct own_thread *next;
    pthread_t handle;
    _Atomic pid_t thread_id;
    _Atomic int must_end;
    _Atomic bool has_work;
    _Atomic bool exists;
    _Atomic int secure_bits; /* that the thread has inherited */
    struct privileges_watch watch;
    int suspensions;
};

void own_thread_start(struct own_thread *thread);
/* Returns whether the thread has ended in time. Only then may it be started again. */
bool own_thread_end(struct own_thread *thread);
/*
 * Lets `work` sleep until a time of CLOCK_MONOTONIC. It returns false as soon as `work` is to
 * return.
 */
bool own_thread_sleep_until(struct own_thread *thread, int64_t due_ns);

/* Between these two, the kernel does not count the thread. They nest. */
void own_thread_suspend(struct own_thread *thread);
void own_thread_resume(struct own_thread *thread);
void own_thread_suspend_all(void);
void own_thread_resume_all(void);

/*
 * Whether each thread has the caller's capabilities, so that a change of ids does the same to both.
 * It takes no lock, and is safe in a signal handler.
 */
bool own_thread_all_match_caller(void);
