/*
 * This file is thread-calls.so, which private_namespace.h explains. No function here takes more
 * than six words, so one signature serves them all, and libc's own declarations are left out.
 */
#include "lib/loader/thread_calls.h"

#include "common/compiler.h"

/* clang-format off */
#define FORWARDED(X) \
    X(pthread_key_create) X(pthread_key_delete) X(pthread_getspecific) X(pthread_setspecific) \
    X(tss_create) X(tss_delete) X(tss_get) X(tss_set) \
    X(pthread_create) X(pthread_join) X(pthread_detach) X(pthread_cancel) X(pthread_kill) \
    X(pthread_once) X(pthread_sigmask) X(pthread_yield) X(pthread_getattr_np) \
    X(pthread_mutex_init) X(pthread_mutex_destroy) X(pthread_mutex_lock) X(pthread_mutex_trylock) \
    X(pthread_mutex_unlock) X(pthread_mutexattr_init) X(pthread_mutexattr_destroy) \
    X(pthread_mutexattr_settype) X(pthread_cond_init) X(pthread_cond_destroy) X(pthread_cond_wait) \
    X(pthread_cond_timedwait) X(pthread_cond_signal) X(pthread_cond_broadcast) \
    X(pthread_rwlock_init) X(pthread_rwlock_destroy) X(pthread_rwlock_rdlock) \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_unlock) \
    X(timer_create) X(timer_settime) X(timer_delete)
/* clang-format on */

enum {
#define X(name) INDEX_##name,
    FORWARDED(X)
#undef X
};

EXPORTED struct thread_call mpyprof_thread_calls[] = {
#define X(name) {#name},
    FORWARDED(X)
#undef X
        {0}};

#define X(name) \
    EXPORTED long name(long a, long b, long c, long d, long e, long f) \
    { \
        thread_call_function *function = mpyprof_thread_calls[INDEX_##name].function; \
        return function ? function(a, b, c, d, e, f) : -1; \
    }
FORWARDED(X)
