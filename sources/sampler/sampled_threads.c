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

struct watch watches[MOST_WATCHES];
_Atomic int watch_count;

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

bool watches_start(void)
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
    struct watch *free_watch = NULL;
    for (struct watch *watch = watches;
         watch < watches + MOST_WATCHES && (watch <= watches + watch_count); watch++) {
        if (watch->thread_id == thread_id)
            return;
        free_watch = free_watch || watch->thread_id ? free_watch : watch;
    }
    int file = free_watch ? open_of_thread(thread_id, "stat") : -1;
    if (file < 0)
        return;
    *free_watch = (struct watch){
        .capture = free_watch->capture, .stat_file = file, .event_file = -1, .processor_ns = -1};
    free_watch->thread_id = thread_id;
    watch_count += free_watch == watches + watch_count;
}

/* The folder's links count the threads, and a thread that ends makes the next look a full one. */
void watches_refresh(void)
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

bool watches_find_any(void)
{
    links_seen = 0;
    watches_refresh();
    for (int i = 0; i < watch_count; i++)
        if (watches[i].thread_id && !watches_status(&watches[i]).ended)
            return true;
    return false;
}

void watches_remove(struct watch *watch)
{
    close(watch->stat_file);
    watch->thread_id = 0;
    links_seen = 0;
}

void watches_leave_parent(void)
{
    for (int i = 0; i < watch_count; i++)
        watches[i] = (struct watch){.capture = watches[i].capture};
    watch_count = 0;
    links_seen = 0;
}

/* As the kernel numbers the clock of a thread's processor time. */
clockid_t watches_clock(const struct watch *watch)
{
    return (clockid_t)(~(unsigned)watch->thread_id << 3 | 6);
}

struct thread_status watches_status(const struct watch *watch)
{
    char text[1024];
    ssize_t length = pread(watch->stat_file, text, sizeof text - 1, 0);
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

bool watches_read_registers(const struct watch *watch, struct registers *registers)
{
    char text[256];
    int file = open_of_thread(watch->thread_id, "syscall");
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
