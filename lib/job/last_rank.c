#include "lib/job/last_rank.h"

#include "common/file.h"
#include "common/shell_word.h"
#include "lib/job/checkpoint.h"
#include "lib/job/checkpoint_client.h"
#include "lib/job/local_ranks.h"
#include "lib/job/node_marks.h"
#include "lib/job/serial_writer.h"
#include "lib/record/recorder.h"
#include "lib/settings/settings.h"

#include <fcntl.h>
#include <unistd.h>

/* A row of the launcher's list. Each rank appends one. */
struct launched_job {
    int parent_pid;
    uint32_t restarts;
    char folder[PATH_MAX];
    char checkpoints[PATH_MAX];
};

static char launchers_list[PATH_MAX];

static void name_list(char path[PATH_MAX], const struct spool_place *place)
{
    text_format(path, PATH_MAX, "%s/%d" SPOOL_LAUNCHED_SUFFIX, place->folder, place->owner_pid);
}

static void describe_own_job(struct launched_job *job)
{
    *job = (struct launched_job){.parent_pid = getppid(), .restarts = spool->restarts};
    TEXT_SET(job->folder, "%s", spool_place()->folder);
    TEXT_SET(job->checkpoints, "%s", checkpoint_client_folder());
}

/* Finds the row that a child of this parent added last. False if there is none. */
static bool find_latest_job(int list, int parent_pid, struct launched_job *latest)
{
    off_t rows = lseek(list, 0, SEEK_END) / (off_t)sizeof *latest;
    for (off_t row = rows - 1; row >= 0; row--)
        if (file_read_at(list, latest, sizeof *latest, (uint64_t)row * sizeof *latest) &&
            latest->parent_pid == parent_pid)
            return true;
    return false;
}

/*
 * An elastic agent counts only the restarts that its own workers caused. When another node fails,
 * joins or leaves, it starts its workers again with the same count.
 */
static void count_restarts(void)
{
    SCOPED_FILE list = open(launchers_list, O_RDONLY | O_CLOEXEC);
    struct launched_job latest;
    if (!find_latest_job(list, getppid(), &latest))
        return;
    bool is_new_attempt = strcmp(latest.folder, spool_place()->folder) != 0;
    if (spool->restarts < latest.restarts + is_new_attempt)
        spool->restarts = latest.restarts + is_new_attempt;
}

void last_rank_tell_launcher(const struct spool_place *launcher)
{
    if (launcher->owner_pid != getpid())
        name_list(launchers_list, launcher);
    if (launcher_describe().is_torchrun)
        count_restarts();
    struct launched_job job;
    describe_own_job(&job);
    if (spool->secondary) {
        launchers_list[0] = '\0';
        return;
    }
    SCOPED_FILE list = open(launchers_list, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (list < 0 || write(list, &job, sizeof job) != sizeof job)
        launchers_list[0] = '\0';
}

bool last_rank_has_launcher(void)
{
    return access(launchers_list, F_OK) == 0;
}

static bool write_trace(const char *folder)
{
    char trace[PATH_MAX];
    struct failure failure = {""};
    bool written = serial_writer_run(folder, 0, trace, &failure);
    if (written)
        serial_writer_announce(trace);
    else
        serial_writer_say_kept(failure.text, folder);
    return written;
}

/* The spools go beside the trace, where all nodes can see them. Returns whether they are there. */
static bool hand_in(const struct launched_job *job, const struct local_ranks *local)
{
    struct failure failure = {""};
    if (!checkpoint_write(job->folder, job->checkpoints, CHECKPOINT_FINAL, &failure)) {
        serial_writer_say_kept(failure.text, job->folder);
        return false;
    }
    bool writes = settings.collect != COLLECT_LATER;
    node_marks_set(job->checkpoints, job->folder, NODE_MARK_ENDED, local->ranks);
    if (node_marks_count(job->checkpoints, NODE_MARK_ENDED) >= local->job_size && writes) {
        if (local_ranks_claim(job->checkpoints, "trace") && write_trace(job->checkpoints))
            spool_folder_remove(job->checkpoints, 0);
    } else if (!settings.quiet && local_ranks_claim(job->checkpoints, "report")) {
        const char *purpose = "to write the trace";
        if (writes)
            purpose = "the last node to end writes the trace; if none does";
        text_say("%s: mpyprof-recover %s", purpose, shell_word(job->checkpoints).text);
    }
    return true;
}

static void make_secondary(int file, const struct spool_header *header, bool running)
{
    (void)header, (void)running;
    file_write_at(file, &(uint32_t){1}, sizeof(uint32_t), offsetof(struct spool_header, secondary));
}

/* Does nothing unless `expected` ranks or more have been there, and all have stopped. */
static void end_node(const struct launched_job *job, int expected, bool is_superseded)
{
    SCOPED_FILE lock = local_ranks_lock(job->folder);
    struct local_ranks local = local_ranks_scan(job->folder, is_superseded ? make_secondary : NULL);
    if (!local.ranks || local.ranks < expected || local.running ||
        local_ranks_is_claimed(job->folder, "kept"))
        return;
    local_ranks_claim(job->folder, "ending");
    bool is_whole_job = local.ranks >= local.job_size && settings.collect != COLLECT_LATER;
    bool is_safe;
    if (is_whole_job)
        is_safe = write_trace(job->folder);
    else
        is_safe = hand_in(job, &local);
    if (!is_safe) {
        local_ranks_claim(job->folder, "kept");
        return;
    }
    spool_folder_remove(job->folder, 0);
    if (is_whole_job)
        checkpoint_remove(job->folder, job->checkpoints);
}

void last_rank_end(bool failed)
{
    struct launched_job job;
    describe_own_job(&job);
    if (spool->rank == 0)
        recorder_say_warnings();
    if (failed)
        local_ranks_claim(job.folder, "failure");
    /* After a failure the launcher kills the other ranks, even one that is writing the trace. */
    if (last_rank_has_launcher() && local_ranks_is_claimed(job.folder, "failure"))
        return;
    struct launch launch = launcher_describe();
    end_node(&job, launch.is_torchrun ? launch.local_ranks : 0, false);
}

bool last_rank_end_launched_jobs(void)
{
    char path[PATH_MAX];
    name_list(path, spool_place());
    SCOPED_FILE list = open(path, O_RDONLY | O_CLOEXEC);
    struct launched_job job;
    for (uint64_t at = 0; file_read_at(list, &job, sizeof job, at); at += sizeof job) {
        struct launched_job latest;
        if ((spool_is_owner() || job.parent_pid == getpid()) &&
            find_latest_job(list, job.parent_pid, &latest))
            end_node(&job, 0, job.restarts < latest.restarts);
    }
    return list >= 0;
}
