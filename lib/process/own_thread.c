#include "lib/process/own_thread.h"

#include "common/file.h"
#include "common/thread_id.h"
#include "lib/process/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACK_BYTES = 512 << 10 };
enum { END_TIMEOUT_S = 2, END_POLL_NS = 20000, END_POLLS = 20000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct own_thread *_Atomic threads;
static _Atomic pid_t process_id;
static int suspensions_of_all;

static int add_thread_local_bytes(struct dl_phdr_info *info, size_t size, void *total_bytes)
{
    (void)size;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_TLS)
            *(size_t *)total_bytes += segment->p_memsz + segment->p_align;
    return 0;
}

/* glibc takes the program's thread-local variables out of every thread's stack. */
static size_t stack_bytes(void)
{
    static size_t total_bytes;
    if (!total_bytes) {
        total_bytes = STACK_BYTES;
        dl_iterate_phdr(add_thread_local_bytes, &total_bytes);
    }
    return total_bytes;
}

static void *run(void *argument)
{
    struct own_thread *thread = argument;
    thread->thread_id = thread_id_own();
    if (!thread->work())
        thread->has_work = false;
    return NULL;
}

static bool choose_pid_namespace(int file)
{
    return syscall(SYS_setns, file, CLONE_NEWPID) == 0;
}

/*
 * The kernel gives no thread to a caller whose children go into another pid namespace. So the
 * caller chooses its own for a moment, once it has shown that it may choose the other again.
 */
static bool create_in_own_pid_namespace(struct own_thread *thread, const pthread_attr_t *attributes)
{
    SCOPED_FILE own = open("/proc/thread-self/ns/pid", O_RDONLY | O_CLOEXEC);
    SCOPED_FILE other = open("/proc/thread-self/ns/pid_for_children", O_RDONLY | O_CLOEXEC);
    if (!choose_pid_namespace(other) || !choose_pid_namespace(own))
        return false;
    int error = pthread_create(&thread->handle, attributes, run, thread);
    choose_pid_namespace(other);
    return !error;
}

static void create(struct own_thread *thread)
{
    thread->must_end = false;
    thread->thread_id = 0;
    thread->secure_bits = privileges_secure_bits();
    thread->watch = (struct privileges_watch){0};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes());
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int error = pthread_create(&thread->handle, &attributes, run, thread);
    thread->exists =
        !error || (error == EINVAL && create_in_own_pid_namespace(thread, &attributes));
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_attr_destroy(&attributes);
}

/* Times out, since the caller may hold a lock that the thread is waiting for. */
static void end(struct own_thread *thread)
{
    thread->must_end = true;
    syscall(SYS_futex, &thread->must_end, FUTEX_WAKE_PRIVATE, 1);
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += END_TIMEOUT_S;
    if (pthread_timedjoin_np(thread->handle, NULL, &limit) != 0)
        return;
    thread->exists = false;
    /* The kernel still counts a thread for a moment after it has been joined. */
    for (int i = 0; i < END_POLLS && syscall(SYS_tgkill, process_id, thread->thread_id, 0) == 0;
         i++)
        nanosleep(&(struct timespec){.tv_nsec = END_POLL_NS}, NULL);
    /* This waits for the kernel's lock under which the thread is being taken off the list. */
    sigpending(&(sigset_t){0});
}

static void report_loss(const struct own_thread *thread)
{
    if (thread->on_loss)
        thread->on_loss();
}

static void end_or_create(struct own_thread *thread)
{
    bool is_suspended = thread->suspensions || suspensions_of_all;
    if (thread->exists && (is_suspended || thread->must_end))
        end(thread);
    if (is_suspended || !thread->has_work)
        return;
    if (!thread->exists)
        create(thread);
    if (!thread->exists || thread->must_end)
        report_loss(thread);
}

/* `only` is NULL for all threads. */
static void change_suspensions(struct own_thread *only, int change)
{
    /* A child of vfork has this memory, but not the threads. */
    if (process_id != getpid())
        return;
    GUARD_SCOPE();
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&lock);
    int *suspensions = &suspensions_of_all;
    if (only)
        suspensions = &only->suspensions;
    /* The child of a fork resumes what only its parent suspended. */
    if (*suspensions + change >= 0)
        *suspensions += change;
    for (struct own_thread *thread = threads; thread; thread = thread->next)
        if (!only || thread == only)
            end_or_create(thread);
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancellation, NULL);
}

static void leave_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    threads = NULL;
    process_id = 0;
    suspensions_of_all = 0;
}

static void follow_forks(void)
{
    pthread_atfork(NULL, NULL, leave_parent);
}

void own_thread_start(struct own_thread *thread)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    GUARD_SCOPE();
    pthread_once(&once, follow_forks);
    pthread_mutex_lock(&lock);
    *thread = (struct own_thread){
        .work = thread->work, .on_loss = thread->on_loss, .next = threads, .has_work = true};
    threads = thread;
    process_id = getpid();
    pthread_mutex_unlock(&lock);
    change_suspensions(thread, 0);
}

bool own_thread_end(struct own_thread *thread)
{
    GUARD_SCOPE();
    own_thread_suspend(thread);
    pthread_mutex_lock(&lock);
    bool has_ended = !thread->exists;
    if (has_ended && threads == thread)
        threads = thread->next;
    for (struct own_thread *other = threads; other && has_ended; other = other->next)
        if (other->next == thread)
            other->next = thread->next;
    pthread_mutex_unlock(&lock);
    return has_ended;
}

bool own_thread_sleep_until(struct own_thread *thread, int64_t due_ns)
{
    syscall(SYS_futex, &thread->must_end, FUTEX_WAIT_BITSET_PRIVATE, false,
            &(struct timespec){due_ns / 1000000000, due_ns % 1000000000}, NULL,
            FUTEX_BITSET_MATCH_ANY);
    if (!thread->must_end && !privileges_follow_main_thread(&thread->watch)) {
        thread->must_end = true;
        report_loss(thread);
    }
    return !thread->must_end;
}

void own_thread_suspend(struct own_thread *thread)
{
    change_suspensions(thread, 1);
}

void own_thread_resume(struct own_thread *thread)
{
    change_suspensions(thread, -1);
}

void own_thread_suspend_all(void)
{
    change_suspensions(NULL, 1);
}

void own_thread_resume_all(void)
{
    change_suspensions(NULL, -1);
}

bool own_thread_all_match_caller(void)
{
    if (process_id != getpid())
        return true;
    GUARD_SCOPE();
    for (const struct own_thread *thread = threads; thread; thread = thread->next)
        if (thread->exists && (thread->secure_bits != privileges_secure_bits() ||
                               !privileges_match(thread->thread_id)))
            return false;
    return true;
}
