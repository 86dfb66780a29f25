#include "sources/sampler/sampled_threads.h"

#include "common/file.h"
#include "common/thread_id.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CLOSE_RANGE_CALL = 436, CLOSE_RANGE_APART = 2, STAT_BLOCKED_FIELD = 32, MANY_SIGNALS = 16 };
enum { STATUS_BYTES = 8192 };

struct sampled_thread sampled_threads[MOST_SAMPLED_THREADS];
_Atomic int sampled_thread_count;

static int threads_folder;
static int files_folder;
static nlink_t links_seen;
static bool has_outer_ids;

/* Visits each entry of a folder that is a number. opendir would allocate: see own_heap.h. */
static void list_numbers(int folder, void (*visit)(int number))
{
    _Alignas(struct dirent64) char entries[4096];
    lseek(folder, 0, SEEK_SET);
    for (ssize_t size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            at += entry->d_reclen;
            if (entry->d_name[0] != '.')
                visit((int)strtol(entry->d_name, NULL, 10));
        }
    }
}

static void close_inherited(int file)
{
    if (file != files_folder)
        close(file);
}

/* This serves kernels before 5.9. */
static bool unshare_and_close(void)
{
    if (syscall(SYS_unshare, CLONE_FILES) != 0)
        return false;
    files_folder = open("/proc/thread-self/fd", O_RDONLY | O_CLOEXEC);
    if (files_folder < 0)
        return false;
    list_numbers(files_folder, close_inherited);
    close(files_folder);
    return true;
}

static int open_of_thread(int listed_id, const char *name)
{
    char path[64];
    TEXT_SET(path, "%d/%s", listed_id, name);
    return openat(threads_folder, path, O_RDONLY | O_CLOEXEC);
}

/* The text is empty if the file cannot be read. */
static void read_of_thread(int listed_id, const char *name, char *text, size_t size)
{
    int file = open_of_thread(listed_id, name);
    ssize_t length = 0;
    if (file >= 0) {
        length = read(file, text, size - 1);
        close(file);
    }
    text[MAX(length, 0)] = '\0';
}

/*
 * /proc lists the ids of an outer pid namespace after a fork into a new one, until the new one gets
 * a /proc of its own.
 */
static bool lists_outer_ids(void)
{
    char own[64];
    char listed[64] = "";
    TEXT_SET(own, "%d/task/%d", (int)getpid(), thread_id_own());
    return readlink("/proc/thread-self", listed, sizeof listed - 1) > 0 && strcmp(own, listed) != 0;
}

/*
 * Returns the id by which the thread knows itself, which ends its list of ids; or 0 if the thread
 * has ended.
 */
static int inner_id(int listed_id)
{
    char text[STATUS_BYTES];
    read_of_thread(listed_id, "status", text, sizeof text);
    char *line = strstr(text, "\nNSpid:");
    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    const char *last = strrchr(line, '\t');
    if (!last)
        return 0;
    return (int)strtol(last, NULL, 10);
}

static void add(int listed_id)
{
    int thread_id = has_outer_ids ? inner_id(listed_id) : listed_id;
    if (!thread_id || thread_id == thread_id_own())
        return;
    struct sampled_thread *unused = NULL;
    for (int i = 0; i <= sampled_thread_count && i < MOST_SAMPLED_THREADS; i++) {
        struct sampled_thread *thread = &sampled_threads[i];
        if (thread->thread_id == thread_id) {
            thread->listed_id = listed_id;
            if (thread->stat_file < 0)
                thread->stat_file = open_of_thread(listed_id, "stat");
            return;
        }
        if (!unused && !thread->thread_id)
            unused = thread;
    }
    if (!unused)
        return;
    int file = open_of_thread(listed_id, "stat");
    if (file < 0)
        return;
    *unused = (struct sampled_thread){
        .capture = unused->capture, .listed_id = listed_id, .stat_file = file, .processor_ns = -1};
    unused->thread_id = thread_id;
    sampled_thread_count += unused == sampled_threads + sampled_thread_count;
}

bool sampled_threads_start(void)
{
    if (syscall(CLOSE_RANGE_CALL, 0, ~0U, CLOSE_RANGE_APART) != 0 && !unshare_and_close())
        return false;
    threads_folder = open("/proc/self/task", O_RDONLY | O_CLOEXEC);
    if (threads_folder < 0)
        return false;
    has_outer_ids = lists_outer_ids();
    for (int i = 0; i < sampled_thread_count; i++)
        sampled_threads[i].stat_file = -1;
    links_seen = 0;
    return true;
}

/* The folder's links count the threads, and a thread that ends makes the next look a full one. */
void sampled_threads_refresh(void)
{
    struct stat status;
    if (fstat(threads_folder, &status) != 0 || status.st_nlink == links_seen)
        return;
    links_seen = status.st_nlink;
    list_numbers(threads_folder, add);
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

/* This follows the kernel's numbering of the clock of a thread's processor time. */
clockid_t sampled_threads_clock(const struct sampled_thread *thread)
{
    return (clockid_t)(~(unsigned)thread->thread_id << 3 | 6);
}

/* The `stat` file is quicker to read, but has only the first 31 signals. */
static uint64_t all_blocked_signals(int listed_id)
{
    static const char label[] = "\nSigBlk:";
    char text[STATUS_BYTES];
    read_of_thread(listed_id, "status", text, sizeof text);
    const char *line = strstr(text, label);
    if (!line)
        return UINT64_MAX;
    return strtoull(line + strlen(label), NULL, 16);
}

struct thread_status sampled_threads_status(const struct sampled_thread *thread)
{
    char text[1024];
    ssize_t length = pread(thread->stat_file, text, sizeof text - 1, 0);
    text[MAX(length, 0)] = '\0';
    /* The second field is the thread's name, which may hold anything. */
    const char *field = strrchr(text, ')');
    if (!field || strchr("ZX", field[2]))
        return (struct thread_status){.ended = true};
    struct thread_status status = {field[2] == 'R'};
    for (int number = 3; field && number <= STAT_BLOCKED_FIELD; number++)
        field = strchr(field + 1, ' ');
    /* Our signal is blocked only by a mask that blocks nearly all. */
    if (field && __builtin_popcountll(strtoull(field, NULL, 10)) > MANY_SIGNALS)
        status.blocked_signals = all_blocked_signals(thread->listed_id);
    return status;
}

/*
 * This goes by the call's number and arguments. Before 3.11, time.sleep is a select on no
 * descriptors.
 */
static bool is_sleep(const char *call)
{
    char *arguments;
    long number = strtol(call, &arguments, 10);
    bool selects = number == SYS_pselect6;
#ifdef SYS_select
    selects |= number == SYS_select;
#endif
    return number == SYS_nanosleep || number == SYS_clock_nanosleep ||
           (selects && !strtol(arguments, NULL, 16));
}

enum sample_state sampled_threads_read_registers(const struct sampled_thread *thread,
                                                 struct registers *registers)
{
    char text[256];
    read_of_thread(thread->listed_id, "syscall", text, sizeof text);
    /*
     * The stack pointer and the program counter end the line. If the kernel does not tell them,
     * only the Python frames are known.
     */
    *registers = (struct registers){.known = UINT64_C(1) << REGISTER_STACK |
                                             UINT64_C(1) << REGISTER_COUNTER};
    for (char *word = strchr(text, ' '); word; word = strchr(word + 1, ' ')) {
        registers->values[REGISTER_STACK] = registers->values[REGISTER_COUNTER];
        registers->values[REGISTER_COUNTER] = strtoull(word, NULL, 16);
    }
    if (text_starts_with(text, "running"))
        return SAMPLE_RUNNING;
    if (is_sleep(text))
        return SAMPLE_ASLEEP;
    return SAMPLE_BLOCKED;
}
