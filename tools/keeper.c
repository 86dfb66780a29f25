/*
 * mpyprof-keeper SPOOL CHECKPOINTS [INTERVAL_NS], which the library starts. It checkpoints a node's
 * spools once or, given an interval, goes into the background and does so until the ranks are gone.
 * It has no output: a checkpoint that fails leaves the last one, and the spool, as they were.
 */
#include "common/file.h"
#include "lib/job/checkpoint.h"
#include "lib/job/local_ranks.h"
#include "lib/process/clock.h"
#include "lib/process/core_times.h"
#include "lib/process/headroom.h"
#include "lib/process/process_facts.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { POLL_INTERVAL_NS = 200000000 };

static const char *spool_folder, *checkpoints;

/* Ever more rarely, but so that the latest reading covers most of a job that is then killed. */
static void note_core_times(int file, const struct spool_header *header)
{
    int64_t start_ns = header->cores_at_start.at_ns, now_ns = clock_system_ns(CLOCK_MONOTONIC);
    if (!start_ns || now_ns - header->cores_last_seen.at_ns < (now_ns - start_ns) / 8)
        return;
    struct spool_core_times times = core_times_read(header->pid, header->job_thread_id);
    if (times.at_ns)
        file_write_at(file, &times, sizeof times, offsetof(struct spool_header, cores_last_seen));
}

/* A rank that hangs records nothing, so the time that it hangs has to be noted from outside. */
static void note_alive(int file, const struct spool_header *header, bool running)
{
    if (!running && !header->end_ticks && header->memory_curve) {
        int64_t kills = headroom_cgroup().kills;
        file_write_at(file, &kills, sizeof kills,
                      offsetof(struct spool_header, memory_kills_at_end));
    }
    if (!running)
        return;
    int64_t now_ns = clock_system_ns(CLOCK_REALTIME),
            peak_bytes = process_facts_peak_memory(header->pid);
    file_write_at(file, &now_ns, sizeof now_ns, offsetof(struct spool_header, alive_unix_ns));
    note_core_times(file, header);
    if (peak_bytes > header->peak_memory_bytes)
        file_write_at(file, &peak_bytes, sizeof peak_bytes,
                      offsetof(struct spool_header, peak_memory_bytes));
}

/* All ranks of a node ask at once; one checkpoint begun after they asked serves them all. */
static void checkpoint(void)
{
    int64_t asked_ns = clock_system_ns(CLOCK_REALTIME), begun_ns = 0;
    SCOPED_FILE lock = local_ranks_lock(spool_folder);
    if (lock < 0)
        return;
    SCOPED_FILE stamp = local_ranks_scan(spool_folder, note_alive).ranks
                            ? openat(lock, "checkpointed", O_RDWR | O_CREAT, 0600)
                            : -1;
    file_read_at(stamp, &begun_ns, sizeof begun_ns, 0);
    if (begun_ns < asked_ns && local_ranks_scan(spool_folder, NULL).ranks) {
        struct failure ignored = {""};
        begun_ns = clock_system_ns(CLOCK_REALTIME);
        if (checkpoint_write(spool_folder, checkpoints, &ignored))
            file_write_at(stamp, &begun_ns, sizeof begun_ns, 0);
    }
}

static void watch(int64_t interval_ns)
{
    sigset_t termination;
    sigemptyset(&termination);
    sigaddset(&termination, SIGTERM);
    int64_t due_ns = clock_system_ns(CLOCK_MONOTONIC) + interval_ns;
    for (struct local_ranks local = {.alive = 1}; local.alive;) {
        bool warned =
            sigtimedwait(&termination, NULL, &(struct timespec){0, POLL_INTERVAL_NS}) == SIGTERM;
        local = local_ranks_scan(spool_folder, note_alive);
        bool due = local.running && clock_system_ns(CLOCK_MONOTONIC) >= due_ns;
        /* Ranks that end normally remove the folder, or make this claim themselves. */
        bool died = !local.alive && local.ranks && local_ranks_claim(spool_folder, "ending");
        if (warned || due || died) {
            checkpoint();
            due_ns = clock_system_ns(CLOCK_MONOTONIC) + interval_ns;
        }
    }
}

/* A descriptor of the rank's, held here, would keep its launcher waiting. */
static void detach_from_rank(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
#ifdef SYS_close_range
    if (syscall(SYS_close_range, 0, ~0u, 0) == 0)
        return;
#endif
    for (int file = 0; file < sysconf(_SC_OPEN_MAX) && file < 65536; file++)
        close(file);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    spool_folder = argv[1];
    checkpoints = argv[2];
    detach_from_rank();
    if (argc == 3)
        checkpoint();
    else if (chdir("/") == 0 && fork() == 0)
        watch(strtoll(argv[3], NULL, 10));
    return 0;
}
