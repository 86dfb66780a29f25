/*
 * mpyprof-keeper SPOOL CHECKPOINTS [INTERVAL_NS] is started by the library. It checkpoints a node's
 * spools once or, given an interval, goes into the background and checkpoints them until the ranks
 * are gone. Meanwhile it folds the spools of children that have ended. It has no output: a
 * checkpoint that fails leaves the last checkpoint, and the spool, as they were.
 */
#include "collector/ended_children.h"
#include "collector/spool_inputs.h"
#include "common/file.h"
#include "format/keeper_lock.h"
#include "lib/job/checkpoint.h"
#include "lib/job/local_ranks.h"
#include "lib/job/node_marks.h"
#include "lib/process/clock.h"
#include "lib/process/core_times.h"
#include "lib/process/headroom.h"
#include "lib/process/proc_stat.h"
#include "lib/process/process_facts.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_INTERVAL_NS = 200000000, LEAST_REST_NS = 5000000, PRESENCE_AFTER_NS = 2000000000 };
enum { FOLD_AFTER_BYTES = 8 << 20 };

static const char *spool_folder;
static const char *checkpoints;
static int keeper_lock = -1;

/*
 * The counters are read ever more rarely, but often enough that the latest reading covers most of a
 * job that is then killed.
 */
static void note_core_times(int file, const struct spool_header *header)
{
    int64_t start_ns = header->cores_at_start.at_ns;
    int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    if (!start_ns || now_ns - header->cores_last_seen.at_ns < (now_ns - start_ns) / 8)
        return;
    struct spool_core_times times = core_times_read(header->pid, header->job_thread_id);
    if (times.at_ns)
        file_write_at(file, &times, sizeof times, offsetof(struct spool_header, cores_last_seen));
}

/* A parent that hangs may never ask how its child ended. Until it does, the kernel tells us. */
static void note_dead_child(int file, const struct spool_header *header)
{
    bool is_child = header->pid != header->owner_pid && !header->folded_count;
    bool is_end_noted = header->wait_status || header->is_replaced || header->seen_dead_unix_ns ||
                        header->end_ticks;
    if (!is_child || is_end_noted)
        return;
    uint32_t status = (uint32_t)proc_stat_read(header->pid, STAT_EXIT_CODE);
    if (status) {
        status |= WAIT_STATUS_KNOWN;
        file_write_at(file, &status, sizeof status, offsetof(struct spool_header, wait_status));
    }
    int64_t now_ns = clock_system_ns(CLOCK_REALTIME);
    file_write_at(file, &now_ns, sizeof now_ns, offsetof(struct spool_header, seen_dead_unix_ns));
}

/* A rank that hangs records nothing, so the time that it hangs has to be noted from outside. */
static void note_alive(int file, const struct spool_header *header, bool running)
{
    if (!running && !header->end_ticks && header->memory_curve) {
        int64_t kills = headroom_cgroup().kills;
        file_write_at(file, &kills, sizeof kills,
                      offsetof(struct spool_header, memory_kills_at_end));
    }
    if (!running) {
        note_dead_child(file, header);
        return;
    }
    int64_t now_ns = clock_system_ns(CLOCK_REALTIME);
    int64_t peak_bytes = process_facts_peak_memory(header->pid);
    file_write_at(file, &now_ns, sizeof now_ns, offsetof(struct spool_header, alive_unix_ns));
    note_core_times(file, header);
    if (peak_bytes > header->peak_memory_bytes)
        file_write_at(file, &peak_bytes, sizeof peak_bytes,
                      offsetof(struct spool_header, peak_memory_bytes));
}

/* A process that only launches jobs, such as torchrun, gives no trace. */
static bool is_worth_keeping(const struct local_ranks *local)
{
    return local->ranks || (local->owners_unfinished && !spool_inputs_are_launchers(spool_folder));
}

/* All ranks of a node ask at once; one checkpoint begun after they asked serves them all. */
static void checkpoint(void)
{
    int64_t asked_ns = clock_system_ns(CLOCK_REALTIME);
    SCOPED_FILE lock = local_ranks_lock(spool_folder);
    if (lock < 0)
        return;
    struct local_ranks local = local_ranks_scan(spool_folder, note_alive);
    if (!is_worth_keeping(&local)) {
        if (local.owners_alive)
            checkpoint_remove(spool_folder, checkpoints);
        return;
    }
    SCOPED_FILE stamp = openat(lock, "checkpointed", O_RDWR | O_CREAT, 0600);
    int64_t begun_ns = 0;
    file_read_at(stamp, &begun_ns, sizeof begun_ns, 0);
    if (begun_ns >= asked_ns)
        return;
    struct failure ignored = {""};
    begun_ns = clock_system_ns(CLOCK_REALTIME);
    enum checkpoint_kind kind = local.owners_running ? CHECKPOINT_INTERIM : CHECKPOINT_FINAL;
    if (checkpoint_write(spool_folder, checkpoints, kind, &ignored))
        file_write_at(stamp, &begun_ns, sizeof begun_ns, 0);
}

static bool is_deleted(int file)
{
    struct stat status;
    return fstat(file, &status) != 0 || status.st_nlink == 0;
}

/* Returns false if the folder has another keeper. A file system may have no locks at all. */
static bool take_keeper_lock(void)
{
    close(keeper_lock);
    keeper_lock = keeper_lock_open(spool_folder, O_RDWR | O_CREAT);
    if (keeper_lock_set(keeper_lock, F_SETLK, F_WRLCK, KEEPER_LOCK_ALIVE))
        return true;
    return keeper_lock >= 0 && errno != EAGAIN && errno != EACCES;
}

/* The first of several independent processes to end removes the lock's file with its own. */
static bool stay_keeper(void)
{
    if (!is_deleted(keeper_lock))
        return true;
    SCOPED_FILE lock = local_ranks_lock(spool_folder);
    return local_ranks_scan(spool_folder, NULL).owners_running && take_keeper_lock();
}

/* Tells the ranks on other nodes that this node's are worth waiting for. Short jobs need none. */
static void mark_presence(const struct local_ranks *local, int64_t age_ns)
{
    static int marked_ranks;
    if (age_ns < PRESENCE_AFTER_NS || local->joined == marked_ranks ||
        local->joined >= local->job_size)
        return;
    SCOPED_FILE lock = local_ranks_lock(spool_folder);
    if (!local_ranks_scan(spool_folder, NULL).running)
        return;
    node_marks_set(checkpoints, spool_folder, NODE_MARK_PRESENT, local->joined);
    marked_ranks = local->joined;
}

/* Each round rewrites the folds, so a round waits for enough new children to be worth the cost. */
static void fold_if_due(const struct local_ranks *local)
{
    static int64_t settled_bytes; /* the folds, and the children that cannot be folded */
    settled_bytes = MIN(settled_bytes, local->ended_children_bytes);
    int64_t new_bytes = local->ended_children_bytes - settled_bytes;
    int64_t due_bytes =
        MIN(MAX(FOLD_AFTER_BYTES, settled_bytes / 4), file_system_free_bytes(spool_folder) / 8);
    if (new_bytes <= due_bytes)
        return;
    SCOPED_FILE lock = local_ranks_lock(spool_folder);
    if (is_deleted(keeper_lock) ||
        !keeper_lock_set(keeper_lock, F_SETLK, F_WRLCK, KEEPER_LOCK_FOLDING))
        return;
    settled_bytes = local->ended_children_bytes - ended_children_fold(spool_folder);
    keeper_lock_set(keeper_lock, F_SETLK, F_UNLCK, KEEPER_LOCK_FOLDING);
}

/* Ranks that end normally remove the folder, or make this claim themselves. */
static bool have_died(const struct local_ranks *local)
{
    if (local->ranks)
        return !local->alive && local_ranks_claim(spool_folder, "ending");
    return !local->owners_alive && local->owners_unfinished;
}

/* A process may have come, and seen the lock, since the last look. */
static bool is_needed_after_all(void)
{
    keeper_lock_set(keeper_lock, F_SETLK, F_UNLCK, KEEPER_LOCK_ALIVE);
    return local_ranks_scan(spool_folder, NULL).owners_running && take_keeper_lock();
}

static void watch(int64_t interval_ns)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, KEEPER_WAKE_SIGNAL);
    int64_t start_ns = clock_system_ns(CLOCK_MONOTONIC);
    int64_t due_ns = start_ns + interval_ns;
    for (;;) {
        int signal = sigtimedwait(&awaited, NULL, &(struct timespec){0, POLL_INTERVAL_NS});
        int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
        bool is_keeper = stay_keeper();
        struct local_ranks local = local_ranks_scan(spool_folder, note_alive);
        int64_t scan_ns = clock_system_ns(CLOCK_MONOTONIC) - now_ns;
        if (have_died(&local) || signal == SIGTERM || (local.owners_running && now_ns >= due_ns)) {
            checkpoint();
            due_ns = clock_system_ns(CLOCK_MONOTONIC) + interval_ns;
        }
        if (!is_keeper || (!local.owners_alive && !is_needed_after_all()))
            return;
        mark_presence(&local, now_ns - start_ns);
        fold_if_due(&local);
        /* Every new child wakes the keeper, so the keeper rests to avoid taking a whole core. */
        if (signal == KEEPER_WAKE_SIGNAL)
            nanosleep(&(struct timespec){0, MIN(LEAST_REST_NS + 10 * scan_ns, POLL_INTERVAL_NS)},
                      NULL);
    }
}

/* A descriptor of the rank's, held here, would keep its launcher waiting. */
static void detach_from_rank(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    file_close_all();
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
    else if (chdir("/") == 0 && fork() == 0 && take_keeper_lock())
        watch(strtoll(argv[3], NULL, 10));
    return 0;
}
