#include "lib/job/finalize.h"

#include "common/file.h"
#include "common/shell_word.h"
#include "format/keeper_lock.h"
#include "format/native_names.h"
#include "lib/job/checkpoint.h"
#include "lib/job/checkpoint_client.h"
#include "lib/job/last_rank.h"
#include "lib/job/local_ranks.h"
#include "lib/job/node_marks.h"
#include "lib/job/serial_writer.h"
#include "lib/loader/command.h"
#include "lib/process/headroom.h"
#include "lib/process/launcher.h"
#include "lib/process/process_facts.h"
#include "lib/record/names/functions.h"
#include "lib/record/recorder.h"
#include "lib/record/subscriptions.h"
#include "lib/settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Launchers kill a job once one rank exits unfinalized, so that rank first lets the others end. */
enum { EXIT_WAIT_STEPS = 300, EXIT_WAIT_STEP_NS = 10000000 };
/* Ending needs this much, for the folder's lock, with a listing and a file or with a pipe. */
enum { DESCRIPTORS_TO_END = 3, BYTES_TO_END = 256 << 10 };

/* The caller holds the folder's lock. An `owner_pid` of 0 stands for every rank of the node. */
static void remove_spools(int owner_pid)
{
    int keeper_pid = keeper_lock_holder_in(spool_place()->folder);
    if (!spool_folder_remove(spool_place()->folder, owner_pid))
        return;
    checkpoint_remove(spool_place()->folder, checkpoint_client_folder());
    keeper_wake(keeper_pid);
}

static void remove_own_spool(void)
{
    SCOPED_FILE lock = local_ranks_lock(spool_place()->folder);
    remove_spools(spool_place()->owner_pid);
}

/* Copies the nodes' spools to checkpoints beside the trace, unless they all lie in one folder. */
static bool gather_spools(const struct process_group *world, char folder[PATH_MAX],
                          struct failure *failure)
{
    const struct spool_place *place = spool_place();
    int64_t own = (int64_t)(hash_text(0, place->folder) >> 1);
    int64_t extremes[2] = {own, -own};
    world->reduce(world, REDUCE_MAX, extremes, 2);
    text_format(folder, PATH_MAX, "%s", place->folder);
    if (extremes[0] == -extremes[1])
        return true;
    char checkpoints[PATH_MAX];
    TEXT_SET(checkpoints, "%s", checkpoint_client_folder());
    world->broadcast(world, checkpoints, sizeof checkpoints, 0);
    bool written = true;
    if (spool && local_ranks_claim(place->folder, "transport")) {
        SCOPED_FILE lock = local_ranks_lock(place->folder);
        written = checkpoint_write(place->folder, checkpoints, CHECKPOINT_FINAL, failure);
    }
    if (!process_group_agree(world, written, failure))
        return false;
    text_format(folder, PATH_MAX, "%s", checkpoints);
    return true;
}

void finalize_together(const struct process_group *world, collect_function *parallel)
{
    const struct spool_place *place = spool_place();
    struct collect_order order = {.group = world,
                                  .folder = spool ? place->folder : NULL,
                                  .owner_pid = place->owner_pid,
                                  .trace = "",
                                  .failure = {""}};
    TEXT_SET(order.trace, "%s", process_facts_output());
    if (spool && native_names_are_wanted(spool))
        order.add_symbols = command_add_symbols;
    /* The collector reads the file; the mapped pages would only count against the job twice. */
    if (spool)
        madvise(spool, spool->used_bytes, MADV_DONTNEED);
    if (!subscriptions_exist())
        functions_forget();

    struct failure failure = {""};
    char folder[PATH_MAX] = "";
    bool written = process_group_agree(world, parallel, &failure) && parallel && parallel(&order);
    if (!written && gather_spools(world, folder, &failure)) {
        int only_owner = world->size == 1 ? place->owner_pid : 0;
        written = process_group_agree(
            world, world->rank != 0 || serial_writer_run(folder, only_owner, order.trace, &failure),
            &failure);
    }
    if (written && spool)
        remove_own_spool();
    if (written && strcmp(folder, place->folder) != 0)
        checkpoint_remove(place->folder, folder);
    if (world->rank == 0 && written)
        serial_writer_announce(order.trace);
    else if (world->rank == 0)
        serial_writer_say_kept(failure.text, folder);
}

/* Ranks that gave up waiting for each other still give a trace, which the last node writes. */
static bool write_if_last_node(const struct local_ranks *local)
{
    const char *checkpoints = checkpoint_client_folder();
    node_marks_set(checkpoints, spool_place()->folder, NODE_MARK_ENDED, local->ranks);
    char trace[PATH_MAX];
    struct failure ignored = {""};
    if (node_marks_count(checkpoints, NODE_MARK_ENDED) < spool->ranks ||
        !local_ranks_claim(checkpoints, "trace") ||
        !serial_writer_run(checkpoints, 0, trace, &ignored))
        return false;
    spool_folder_remove(checkpoints, 0);
    remove_spools(0);
    serial_writer_announce(trace);
    return true;
}

static void keep_for_later(const char *why, const struct local_ranks *local, bool reports)
{
    const struct spool_place *place = spool_place();
    const char *checkpoints = checkpoint_client_folder();
    struct failure ignored = {""};
    bool copied = (settings.checkpoint_ns || why) &&
                  checkpoint_write(place->folder, checkpoints, CHECKPOINT_FINAL, &ignored);
    if (copied && why && spool->finalize_ticks && !local->running && write_if_last_node(local))
        return;
    const char *folder = copied ? checkpoints : place->folder;
    if (reports && why)
        serial_writer_say_kept(why, folder);
    else if (reports && !settings.quiet)
        text_say("to write the trace: mpyprof-recover %s", shell_word(folder).text);
}

/* Returns whether this rank is the one that acts for the node. */
static bool claim_node(const char *folder, const struct local_ranks *local, bool leaving)
{
    if (!local->ranks)
        return false;
    if (local->running)
        return leaving && local_ranks_claim(folder, "snapshot");
    return local_ranks_claim(folder, "ending");
}

/* A node's last rank to end does this; with `leaving`, so does the first that stops waiting. */
static void end_for_node(const char *why, bool leaving)
{
    const struct spool_place *place = spool_place();
    if (!headroom_can_open(DESCRIPTORS_TO_END) || !headroom_can_map(BYTES_TO_END)) {
        if (leaving || spool->rank == 0)
            serial_writer_say_kept("a rank has no memory or descriptors left", place->folder);
        return;
    }
    SCOPED_FILE lock = local_ranks_lock(place->folder);
    struct local_ranks local = local_ranks_scan(place->folder, NULL);
    if (claim_node(place->folder, &local, leaving)) {
        bool whole_job =
            local.ranks >= spool->ranks || launcher_describe().local_ranks >= spool->ranks;
        char trace[PATH_MAX];
        struct failure failure = {""};
        if (!why || !whole_job) {
            keep_for_later(why, &local, whole_job || local.lowest_rank == 0);
        } else if (!serial_writer_run(place->folder, 0, trace, &failure)) {
            serial_writer_say_kept(failure.text, place->folder);
        } else {
            if (!local.running)
                remove_spools(0);
            if (local.running || local.ranks < spool->ranks)
                text_say("%s; wrote %s, which is incomplete", why, trace);
            else
                serial_writer_announce(trace);
        }
    }
}

void finalize_apart(const char *why)
{
    if (spool)
        end_for_node(why, false);
}

static void end_alone(void)
{
    const struct spool_place *place = spool_place();
    char trace[PATH_MAX];
    struct failure failure = {""};
    recorder_say_warnings();
    spool->secondary |= spool_folder_is_driver(place);
    if (serial_writer_run(place->folder, place->owner_pid, trace, &failure)) {
        remove_own_spool();
        serial_writer_announce(trace);
    } else {
        serial_writer_say_kept(failure.text, place->folder);
    }
}

static void remove_if_ended_rank(int file, const struct spool_header *header, bool running)
{
    (void)file;
    if (header->rank >= 0 && !running)
        spool_folder_remove(spool_place()->folder, header->pid);
}

/*
 * The launcher's numbers stand in for MPI's. The node's other processes may be independent tasks
 * that go on, so only the spools of those that have failed are taken.
 */
static void end_before_job(const struct launch *launch)
{
    const struct spool_place *place = spool_place();
    spool->ranks = launch->ranks;
    spool->rank = launch->rank;
    for (int i = 0; i < EXIT_WAIT_STEPS; i++) {
        int ended = local_ranks_scan(place->folder, NULL).ranks;
        if (!ended || ended >= launch->local_ranks)
            break;
        nanosleep(&(struct timespec){0, EXIT_WAIT_STEP_NS}, NULL);
    }
    SCOPED_FILE lock = local_ranks_lock(place->folder);
    SCOPED_FILE own = spool_folder_open_file(place, SPOOL_STATE_SUFFIX, O_RDONLY);
    if (own < 0 && errno == ENOENT)
        return;
    recorder_say_warnings();
    char trace[PATH_MAX];
    struct failure failure = {""};
    const char *checkpoints = checkpoint_client_folder();
    bool one_node = launch->local_ranks >= launch->ranks;
    bool first_node = !one_node && mkdir(checkpoints, 0700) == 0;
    bool is_written;
    if (one_node)
        is_written = serial_writer_run(place->folder, 0, trace, &failure);
    else
        is_written = checkpoint_write(place->folder, checkpoints, CHECKPOINT_FINAL, &failure);
    if (!is_written) {
        if (own < 0 || local_ranks_claim(place->folder, "report"))
            serial_writer_say_kept(failure.text, place->folder);
        return;
    }
    local_ranks_scan(place->folder, remove_if_ended_rank);
    if (one_node)
        serial_writer_announce(trace);
    else if (first_node)
        serial_writer_say_kept("a rank failed before the job began", checkpoints);
}

void finalize_at_exit(const char *why, bool failed)
{
    recorder_stop();
    bool has_launched = last_rank_end_launched_jobs();
    if (!spool_is_owner())
        return;
    if (has_launched && !spool->ranks) {
        remove_own_spool();
        return;
    }
    struct launch launch = launcher_describe();
    if (failed && !spool->ranks && launch.job_key && launch.ranks > 1 && launch.rank >= 0 &&
        launch.rank < launch.ranks && !spool_folder_is_driver(spool_place()) &&
        !local_ranks_scan(spool_place()->folder, NULL).joined) {
        /*
         * Other nodes need time to start, since a checkpoint marks the run's id as used, and then
         * to write theirs, since the launcher kills them once this rank has gone.
         */
        struct timespec for_other_nodes = {launch.local_ranks < launch.ranks, 0};
        nanosleep(&for_other_nodes, NULL);
        end_before_job(&launch);
        nanosleep(&for_other_nodes, NULL);
        return;
    }
    if (spool->ranks <= 1) {
        end_alone();
        return;
    }
    bool has_time = spool->ends_apart && (!failed || last_rank_has_launcher());
    for (int i = 0;
         !has_time && i < EXIT_WAIT_STEPS && local_ranks_scan(spool_place()->folder, NULL).running;
         i++)
        nanosleep(&(struct timespec){0, EXIT_WAIT_STEP_NS}, NULL);
    if (has_time || (spool->ends_apart && !local_ranks_scan(spool_place()->folder, NULL).running))
        last_rank_end(failed);
    else
        end_for_node(why, true);
}

void finalize_at_exec(bool next_records)
{
    struct launch launch = launcher_describe();
    if (spool->ends_apart && !spool->clock_anchors && next_records) {
        /* torchrun has placed a wrapper, and the next program will be the rank. */
        recorder_stop();
        remove_own_spool();
    } else if (spool->ranks || !launch.job_key || launch.ranks <= 1) {
        finalize_at_exit("a rank called exec without MPI_Finalize", false);
    } else if (!next_records) {
        /* This process is most likely a wrapper, which is not worth a trace for each rank. */
        recorder_stop();
        remove_own_spool();
        if (!settings.quiet)
            text_say("rank %d calls exec before MPI_Init; what it has recorded so far is dropped",
                     launch.rank);
    }
}

void finalize_leave(const char *why)
{
    checkpoint_client_request();
    const char *checkpoints = checkpoint_client_folder();
    const char *folder = spool_place()->folder;
    /* Once one rank has gone, the launcher may kill another that was about to speak. */
    SCOPED_FILE lock = local_ranks_lock(folder);
    if (local_ranks_claim(folder, "report") || !headroom_can_open(1))
        serial_writer_say_kept(why, access(checkpoints, F_OK) == 0 ? checkpoints : folder);
}
