#include "lib/process/core_times.h"

#include "common/file.h"
#include "common/text.h"
#include "lib/process/clock.h"
#include "lib/process/cpu_quota.h"
#include "lib/process/proc_stat.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_GENERATIONS = 4,
    BUSY_ONE_PART_IN = 8, /* of the job's thread's time on a core */
};

static int64_t ns_of_ticks(int64_t ticks)
{
    return ticks * (1000000000 / sysconf(_SC_CLK_TCK));
}

/* A kernel that keeps no such counts has no file, or shows zeros. */
static bool read_thread(int pid, long thread_id, int64_t *running_ns, int64_t *queued_ns)
{
    char path[64];
    char text[96];
    char *rest;
    TEXT_SET(path, "/proc/%d/task/%ld/schedstat", pid, thread_id);
    file_read_text(path, text, sizeof text);
    *running_ns = strtoll(text, &rest, 10);
    *queued_ns = strtoll(rest, &rest, 10);
    return strtoll(rest, NULL, 10) > 0;
}

/* Threads that have ended, and children that were waited for, are in the process's own times. */
static void add_family(struct spool_core_times *times, int pid, int generation)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return;
    times->family_ns += used.tv_sec * INT64_C(1000000000) + used.tv_nsec +
                        ns_of_ticks(proc_stat_read(pid, STAT_CHILDREN_USER_TICKS) +
                                    proc_stat_read(pid, STAT_CHILDREN_SYSTEM_TICKS));
    char path[64];
    char children[1024];
    char *rest;
    TEXT_SET(path, "/proc/%d/task", pid);
    DIR *listing = opendir(path);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        long thread_id = strtol(entry->d_name, NULL, 10);
        int64_t running_ns;
        int64_t queued_ns;
        if (!thread_id || !read_thread(pid, thread_id, &running_ns, &queued_ns))
            continue;
        times->busy_threads += running_ns >= times->running_ns / BUSY_ONE_PART_IN;
        TEXT_SET(path, "/proc/%d/task/%ld/children", pid, thread_id);
        if (generation == MOST_GENERATIONS || !file_read_text(path, children, sizeof children))
            continue;
        for (long child = strtol(children, &rest, 10); child > 0 && *rest == ' ';
             child = strtol(rest, &rest, 10))
            add_family(times, (int)child, generation + 1);
    }
    if (listing)
        closedir(listing);
}

static void read_cpus(struct spool_core_times *times, int pid)
{
    enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, INTERRUPTS, SOFT_INTERRUPTS, STOLEN, COLUMNS };
    cpu_set_t allowed;
    if (sched_getaffinity(pid, sizeof allowed, &allowed) != 0)
        return;
    FILE *file = fopen("/proc/stat", "re");
    if (!file)
        return;
    int64_t sums[COLUMNS] = {0};
    char line[256];
    while (fgets(line, sizeof line, file) && text_starts_with(line, "cpu")) {
        char *rest;
        unsigned long cpu = strtoul(line + 3, &rest, 10);
        if (line[3] == ' ' || !CPU_ISSET(cpu, &allowed))
            continue;
        times->cpus_hash = hash_add(times->cpus_hash, cpu + 1);
        for (int i = 0; i < COLUMNS; i++)
            sums[i] += strtoll(rest, &rest, 10);
    }
    fclose(file);
    times->cpus_busy_ns = ns_of_ticks(sums[USER] + sums[NICE] + sums[SYSTEM] + sums[INTERRUPTS] +
                                      sums[SOFT_INTERRUPTS]);
    times->stolen_ns = ns_of_ticks(sums[STOLEN]);
}

int64_t core_times_queued_ns(int pid, int thread_id)
{
    int64_t running_ns;
    int64_t queued_ns;
    if (!read_thread(pid, thread_id, &running_ns, &queued_ns))
        return -1;
    return queued_ns;
}

int64_t core_times_family_ns(int pid)
{
    struct spool_core_times times = {0};
    add_family(&times, pid, 0);
    return times.family_ns;
}

struct spool_core_times core_times_read(int pid, int thread_id)
{
    struct spool_core_times times = {.cpus_busy_ns = -1,
                                     .stolen_ns = -1,
                                     .quota_millicores = -1,
                                     .throttled_ns = -1,
                                     .throttled_periods_ns = -1};
    /* This brings the caller's own count up to date; otherwise it is as of the last tick. */
    clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!read_thread(pid, thread_id, &times.running_ns, &times.queued_ns))
        return (struct spool_core_times){0};
    times.at_ns = clock_system_ns(CLOCK_MONOTONIC);
    add_family(&times, pid, 0);
    read_cpus(&times, pid);
    cpu_quota_read(&times, pid);
    return times;
}
