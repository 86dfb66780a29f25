/*
 * This module compares the privileges of threads. Linux keeps them for each thread, so mpyprof's
 * own threads have to be kept in step with the program's. All of it is safe in a signal handler,
 * and sets errno.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Returns the calling thread's secure bits, which decide what a change of user does to its
 * capabilities.
 */
int privileges_secure_bits(void);
/* Whether another thread of this process has the caller's capabilities. */
bool privileges_match(pid_t thread_id);

/*
 * libc changes the threads' ids one after another, so they differ for a while. A function that has
 * libc change them opens this scope first.
 */
#define PRIVILEGES_CHANGE_SCOPE() \
    __attribute__((cleanup(privileges_end_change))) int privileges_scope = privileges_begin_change()
int privileges_begin_change(void);
void privileges_end_change(const int *scope);

/* Zero-initialise it for each thread. */
struct privileges_watch {
    bool has_none;
    bool was_ahead;
    unsigned changes_ended; /* before the latest look */
};

/*
 * Called now and then, this gives up the capabilities that the main thread has lost by a bare
 * system call. It returns false if the main thread has also become another user, so that the caller
 * has to end.
 */
bool privileges_follow_main_thread(struct privileges_watch *watch);
