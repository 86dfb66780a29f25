#include "sources/sampler/sampler_thread.h"

#include "common/thread_id.h"
#include "lib/process/own_thread.h"
#include "lib/record/span.h"
#include "sources/sampler/sampled_threads.h"
#include "sources/sampler/sampler_heap.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { END_TIMEOUT_S = 2, END_POLL_NS = 20000, END_POLLS = 20000 };

static struct life {
    pthread_mutex_t lock;
    bool (*_Atomic work)(void); /* NULL once it is done */
    _Atomic pid_t process_id, thread_id;
    _Atomic int must_end;
    pthread_t thread;
    bool exists;
    int suspensions;
} life = {PTHREAD_MUTEX_INITIALIZER};

static void *run(void *unused)
{
    life.thread_id = thread_id_own();
    sampler_heap_adopt();
    if (!life.work())
        life.work = NULL;
    return unused;
}

static void create(void)
{
    life.must_end = false;
    life.exists = own_thread_start(&life.thread, run);
}

/* Times out, since the caller may hold a lock that the thread is waiting for. */
static void end(void)
{
    life.must_end = true;
    syscall(SYS_futex, &life.must_end, FUTEX_WAKE_PRIVATE, 1);
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += END_TIMEOUT_S;
    if (pthread_timedjoin_np(life.thread, NULL, &limit) != 0)
        return;
    life.exists = false;
    /* The kernel still counts a thread for a moment after it has been joined. */
    for (int i = 0; i < END_POLLS && syscall(SYS_tgkill, life.process_id, life.thread_id, 0) == 0;
         i++)
        nanosleep(&(struct timespec){.tv_nsec = END_POLL_NS}, NULL);
    /* This waits for the kernel's lock under which the thread is being taken off the list. */
    sigpending(&(sigset_t){0});
}

static void change_suspensions(int change)
{
    /* A child of vfork has this memory, but not the thread. */
    if (life.process_id != getpid())
        return;
    GUARD_SCOPE();
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&life.lock);
    /* The child of a fork resumes what only its parent suspended. */
    if (life.suspensions + change >= 0)
        life.suspensions += change;
    if (life.exists && (life.suspensions || life.must_end))
        end();
    if (!life.suspensions && life.work) {
        if (!life.exists)
            create();
        if (!life.exists || life.must_end)
            sampled_threads_note_failure();
    }
    pthread_mutex_unlock(&life.lock);
    pthread_setcancelstate(cancellation, NULL);
}

void sampler_thread_start(bool (*work)(void))
{
    life.work = work;
    life.process_id = getpid();
    change_suspensions(0);
}

bool sampler_thread_sleep_until(int64_t due_ns)
{
    syscall(SYS_futex, &life.must_end, FUTEX_WAIT_BITSET_PRIVATE, false,
            &(struct timespec){due_ns / 1000000000, due_ns % 1000000000}, NULL,
            FUTEX_BITSET_MATCH_ANY);
    return !life.must_end;
}

void sampler_thread_suspend(void)
{
    change_suspensions(1);
}

void sampler_thread_resume(void)
{
    change_suspensions(-1);
}

void sampler_thread_leave_parent(void)
{
    life = (struct life){PTHREAD_MUTEX_INITIALIZER};
}

/* The kernel refuses some of these two calls to a process that has a second thread. */

EXPORTED int unshare(int flags)
{
    __typeof__(unshare) *next = dlsym(RTLD_NEXT, "unshare");
    bool needs_one_thread = flags & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM);
    if (needs_one_thread)
        sampler_thread_suspend();
    int result = next(flags);
    if (needs_one_thread)
        sampler_thread_resume();
    return result;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED int setns(int file, int kind)
{
    __typeof__(setns) *next = dlsym(RTLD_NEXT, "setns");
    /* No thread can be started after a change of the pid namespace. */
    bool needs_one_thread = kind != CLONE_NEWPID;
    if (needs_one_thread)
        sampler_thread_suspend();
    int result = next(file, kind);
    if (needs_one_thread)
        sampler_thread_resume();
    return result;
}
