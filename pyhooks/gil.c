/*
 * This file is the source that hears of waits for the GIL. CPython waits on a condition variable
 * only if another thread has the GIL or has asked for it, so its imports of those two calls are
 * rebound, and a program without contention runs nothing of ours.
 */
#include "lib/loader/loaded_objects.h"
#include "lib/process/clock.h"
#include "lib/process/guard.h"
#include "lib/record/gil_waits.h"
#include "lib/record/interpreter.h"
#include "lib/record/source.h"
#include "lib/settings/settings.h"
#include "pyhooks/cpython.h"
#include "pyhooks/gil_layout.h"

#include <dlfcn.h>

enum { WAKING_NS = 200000 }; /* a thread that takes longer to wake has had no core */

/* The main interpreter's GIL lies within CPython's runtime state, and no other condition does. */
static uintptr_t runtime_start;
static size_t runtime_bytes;
static struct link_map *interpreter_object;
static struct py_gil *_Atomic contended_gil; /* NULL until the first wait */
/* These change only under the GIL's mutex. */
static _Atomic unsigned sleeping_threads; /* that no release has woken yet */
static atomic_bool is_handing_over;
static int64_t waking_ticks;
static struct gil_wait handing_over; /* of the thread that woke another most recently */

static bool is_of_gil(const pthread_cond_t *condition)
{
    return (uintptr_t)condition - runtime_start < runtime_bytes;
}

static uintptr_t find_holder(void)
{
    const struct py_gil *gil = contended_gil;
    if (!gil || gil->is_locked <= 0)
        return 0;
    return gil->last_holder;
}

/*
 * A thread that hands the GIL over may lose its core to the thread that it wakes. That time counts
 * if the GIL is taken at its end, since this thread could then not have run Python anyway.
 */
static void end_handing_over(const struct gil_wait *wait)
{
    gil_waits_end(wait, find_holder() ? INT64_MAX : 0);
}

/* A release of the GIL makes this call and then the next, with the GIL's mutex held. */
static int signal_release(pthread_cond_t *condition)
{
    if (UNLIKELY(sleeping_threads) && condition == &contended_gil->released) {
        sleeping_threads--;
        handing_over = gil_waits_begin();
        is_handing_over = true;
    }
    return pthread_cond_signal(condition);
}

static int unlock_after_release(pthread_mutex_t *mutex)
{
    if (LIKELY(!is_handing_over) || mutex != &contended_gil->mutex)
        return pthread_mutex_unlock(mutex);
    is_handing_over = false;
    struct gil_wait wait = handing_over;
    int result = pthread_mutex_unlock(mutex);
    end_handing_over(&wait);
    return result;
}

static bool choose_release(struct import *import, void *unused)
{
    (void)unused;
    if (strcmp(import->name, "pthread_cond_signal") == 0)
        import->address = signal_release;
    else if (strcmp(import->name, "pthread_mutex_unlock") == 0)
        import->address = unlock_after_release;
    else
        return false;
    return true;
}

/*
 * Every release of the GIL makes the two calls above, so they are rebound only once threads take
 * turns. The caller has the GIL's mutex, and is about to take the GIL.
 */
static void count_turn(void)
{
    enum { TURNS_OF_CONTENTION = 8 };
    static uint64_t turns;
    if (++turns != TURNS_OF_CONTENTION)
        return;
    GUARD_SCOPE();
    sleeping_threads = 0;
    waking_ticks = clock_ticks_in(WAKING_NS);
    loaded_objects_rebind(interpreter_object, choose_release, NULL);
}

/* A thread that wants the GIL waits here, for one switch interval at a time. */
static int wait_for_release(pthread_cond_t *condition, pthread_mutex_t *mutex,
                            const struct timespec *deadline)
{
    if (!is_of_gil(condition))
        return pthread_cond_timedwait(condition, mutex, deadline);
    if (!contended_gil)
        contended_gil = (struct py_gil *)((char *)condition - offsetof(struct py_gil, released));
    sleeping_threads++;
    struct gil_wait wait = gil_waits_begin();
    int result = pthread_cond_timedwait(condition, mutex, deadline);
    int64_t latest_ticks = INT64_MAX;
    if (!contended_gil->is_locked && handing_over.start_ticks > wait.start_ticks)
        latest_ticks = handing_over.start_ticks + waking_ticks;
    gil_waits_end(&wait, latest_ticks);
    if (result == ETIMEDOUT && sleeping_threads)
        sleeping_threads--;
    if (!contended_gil->is_locked)
        count_turn();
    return result;
}

/* A thread that was made to give the GIL up waits here, until another thread has taken it. */
static int wait_for_switch(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    if (!is_of_gil(condition))
        return pthread_cond_wait(condition, mutex);
    struct gil_wait wait = gil_waits_begin();
    int result = pthread_cond_wait(condition, mutex);
    end_handing_over(&wait);
    return result;
}

static bool choose_wait(struct import *import, void *unused)
{
    (void)unused;
    if (strcmp(import->name, "pthread_cond_timedwait") == 0)
        import->address = wait_for_release;
    else if (strcmp(import->name, "pthread_cond_wait") == 0)
        import->address = wait_for_switch;
    else
        return false;
    return true;
}

static bool find_runtime(void)
{
    void *runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    if (!runtime || !dladdr1(runtime, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return false;
    runtime_start = (uintptr_t)runtime;
    runtime_bytes = symbol->st_size;
    return true;
}

static void follow_gil(void)
{
    if (runtime_bytes || !py.known || py.layout.free_threaded ||
        !(settings.mode & (MODE_TRACE | MODE_SAMPLE)))
        return;
    /* If we are linked into one file with the interpreter, its imports are also our own. */
    const void *code = py.PyEval_SaveThread;
    interpreter_object = loaded_objects_at(code);
    if (!interpreter_object || loaded_objects_is_ours(code) || !find_runtime())
        return;
    gil_waits_start();
    interpreter.gil_holder = find_holder;
    loaded_objects_rebind(interpreter_object, choose_wait, NULL);
}

static void leave_parent(void)
{
    sleeping_threads = 0;
    is_handing_over = false;
    gil_waits_leave_parent();
}

const struct source gil_source = {{[ON_INTERPRETER_READY] = follow_gil, [ON_FORK] = leave_parent}};
