/*
 * This library is preloaded after mpyprof, and driven from Python. It uses files in the ways that a
 * signal handler may, and counts how often those calls reach the allocator or wait for a lock.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t); /* NOLINT: libc's other names */
void *__libc_realloc(void *, size_t), __libc_free(void *);   /* NOLINT */

static _Thread_local __attribute__((tls_model("initial-exec"))) volatile int watching;
_Atomic int forbidden_calls;
_Atomic int handled;
static int log_file;

static void note(const char *name)
{
    if (watching && !forbidden_calls++)
        dprintf(STDERR_FILENO, "%s was called\n", name);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size)
{
    note("malloc");
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    note("calloc");
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    note("realloc");
    return __libc_realloc(block, size);
}

void free(void *block)
{
    note("free");
    __libc_free(block);
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static __typeof__(pthread_mutex_lock) *next;
    note("pthread_mutex_lock");
    if (!next)
        next = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    return next(mutex);
}

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    note("dl_iterate_phdr");
    return ((__typeof__(dl_iterate_phdr) *)dlsym(RTLD_NEXT, "dl_iterate_phdr"))(visit, context);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* Opens a file once, writes 3 bytes, reads 2, and makes two stats. */
void *use_file(void *name)
{
    char bytes[2];
    struct stat status;
    watching++;
    int file = open(name, O_RDWR | O_CREAT, 0600);
    int copy = dup(file);
    if (write(copy, "abc", 3) != 3 || pread(file, bytes, 2, 0) != 2 || fstat(file, &status) != 0 ||
        stat(name, &status) != 0 || dup2(file, copy) != copy || close(copy) || close(file))
        abort();
    watching--;
    return NULL;
}

void use_file_on_new_thread(char *name)
{
    pthread_t thread;
    pthread_create(&thread, NULL, use_file, name);
    pthread_join(thread, NULL);
}

static void use_own_file(int number)
{
    (void)number;
    use_file("small_stack");
}

/* The stack has room for the kernel's frame and little more, and ends at a page that faults. */
void use_file_on_small_stack(size_t frame_bytes)
{
    enum { PAGE_BYTES = 4096, SPARE_BYTES = 2048 };
    size_t size_bytes = frame_bytes + SPARE_BYTES;
    char *memory = mmap(NULL, PAGE_BYTES + size_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, PAGE_BYTES, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = memory + PAGE_BYTES, .ss_size = size_bytes}, NULL);
    struct sigaction action = {.sa_handler = use_own_file, .sa_flags = SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static void write_log(int number)
{
    (void)number;
    watching++;
    handled += (int)write(log_file, "x", 1);
    watching--;
}

static void fork_and_wait(int number)
{
    (void)number;
    pid_t child = fork();
    if (child == 0) {
        use_file("child");
        _exit(0);
    }
    int status;
    handled += waitpid(child, &status, 0) == child && status == 0;
}

/* The timer is set anew only by the program, so that handlers never pile up on a busy machine. */
void interrupt_soon(int microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, microseconds}}, NULL);
}

void handle_alarms(int forks, int blocks_itself)
{
    log_file = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    struct sigaction action = {.sa_handler = write_log, .sa_flags = SA_RESTART};
    if (forks)
        action.sa_handler = fork_and_wait;
    if (!blocks_itself)
        action.sa_flags |= SA_NODEFER;
    sigaction(SIGALRM, &action, NULL);
}
