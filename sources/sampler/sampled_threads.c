#include "sources/sampler/sampled_threads.h"

#include "common/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CLOSE_RANGE_CALL = 436, CLOSE_RANGE_APART = 2, STAT_BLOCKED_FIELD = 32 };

struct sampled_thread sampled_threads[MOST_SAMPLED_THREADS];
_Atomic int sampled_thread_count;

static DIR *threads;
static nlink_t links_seen;

/* For kernels before 5.9. */
static bool unshare_and_close(void)
{
    DIR *open_files = unshare(CLONE_FILES) == 0 ? opendir("/proc/thread-self/fd") : NULL;
    if (!open_files)
        return false;
    for (const struct dirent *entry; (entry = readdir(open_files));) {
        int file = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && file != dirfd(open_files))
            close(file);
    }
    closedir(open_files);
    return true;
}

bool sampled_threads_start(void)
{
    return (syscall(CLOSE_RANGE_CALL, 0, ~0U, CLOSE_RANGE_APART) == 0 || unshare_and_close()) &&
           (threads = opendir("/proc/self/task"));
}

static int open_of_thread(int thread_id, const char *name)
{
    char path[64];
    TEXT_SET(path, "%d/%s", thread_id, name);
    return openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
}

static void add(int thread_id)
{
    struct sampled_thread *unused = NULL;
    for (int i = 0; i <= sampled_thread_count && i < MOST_SAMPLED_THREADS; i++) {
        struct sampled_thread *thread = &sampled_threads[i];
        if (thread->thread_id == thread_id)
            return;
        unused = unused || thread->thread_id ? unused : thread;
    }
    int file = unused ? open_of_thread(thread_id, "stat") : -1;
    if (file < 0)
        return;
    *unused = (struct sampled_thread){
        .capture = unused->capture, .stat_file = file, .event_file = -1, .processor_ns = -1};
    unused->thread_id = thread_id;
    sampled_thread_count += unused == sampled_threads + sampled_thread_count;
}

/* The folder's links count the threads, and a thread that ends makes the next look a full one. */
void sampled_threads_refresh(void)
{
    struct stat status;
    if (fstat(dirfd(threads), &status) != 0 || status.st_nlink == links_seen)
        return;
    links_seen = status.st_nlink;
    rewinddir(threads);
    for (const struct dirent *entry; (entry = readdir(threads));) {
        int thread_id = (int)strtol(entry->d_name, NULL, 10);
        if (thread_id > 0 && thread_id != gettid())
            add(thread_id);
    }
}

bool sampled_threads_find_any(void)
{
    links_seen = 0;
    sampled_threads_refresh();
    for (int i = 0; i < sampled_thread_count; i++)
        if (sampled_threads[i].thread_id && !sampled_threads_status(&sampled_threads[i]).ended)
            return true;
    return false;
}

void sampled_threads_remove(struct sampled_thread *thread)
{
    close(thread->stat_file);
    thread->thread_id = 0;
    links_seen = 0;
}

void sampled_threads_leave_parent(void)
{
    for (int i = 0; i < sampled_thread_count; i++)
        sampled_threads[i] = (struct sampled_thread){.capture = sampled_threads[i].capture};
    sampled_thread_count = 0;
    links_seen = 0;
}

/* As the kernel numbers the clock of a thread's processor time. */
clockid_t sampled_threads_clock(const struct sampled_thread *thread)
{
    return (clockid_t)(~(unsigned)thread->thread_id << 3 | 6);
}

struct thread_status sampled_threads_status(const struct sampled_thread *thread)
{
    char text[1024];
    ssize_t length = pread(thread->stat_file, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    /* The second field is the thread's name, which may hold anything. */
    const char *field = strrchr(text, ')');
    if (!field || strchr("ZX", field[2]))
        return (struct thread_status){.ended = true};
    struct thread_status status = {field[2] == 'R'};
    for (int number = 3; field && number <= STAT_BLOCKED_FIELD; number++)
        field = strchr(field + 1, ' ');
    status.blocked_signals = field ? strtoull(field, NULL, 10) : 0;
    return status;
}

bool sampled_threads_read_registers(const struct sampled_thread *thread,
                                    struct registers *registers)
{
    char text[256];
    int file = open_of_thread(thread->thread_id, "syscall");
    ssize_t length = file < 0 ? 0 : read(file, text, sizeof text - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    /* The two end the line. A kernel that does not tell leaves the Python frames. */
    *registers = (struct registers){.known = UINT64_C(1) << REGISTER_STACK |
                                             UINT64_C(1) << REGISTER_COUNTER};
    for (char *word = strchr(text, ' '); word; word = strchr(word + 1, ' ')) {
        registers->values[REGISTER_STACK] = registers->values[REGISTER_COUNTER];
        registers->values[REGISTER_COUNTER] = strtoull(word, NULL, 16);
    }
    return !text_starts_with(text, "running");
}
