#include "lib/job/job.h"

#include "common/file.h"
#include "common/rank_list.h"
#include "lib/job/checkpoint.h"
#include "lib/job/checkpoint_client.h"
#include "lib/job/clock_alignment.h"
#include "lib/job/finalize.h"
#include "lib/job/last_rank.h"
#include "lib/job/local_ranks.h"
#include "lib/job/preload_check.h"
#include "lib/job/roll_call.h"
#include "lib/job/writer_choice.h"
#include "lib/process/guard.h"
#include "lib/process/launcher.h"
#include "lib/process/own_stack.h"
#include "lib/process/process_facts.h"
#include "lib/record/pause.h"
#include "lib/record/recorder.h"
#include "lib/record/source.h"
#include "lib/settings/settings.h"

#include <signal.h>
#include <unistd.h>

static struct job joined;
static int joined_pid;       /* a forked child has joined nothing */
static bool failed;          /* the process is exiting, with a status other than 0 */
static const char *obstacle; /* why the ranks must not exchange messages, or NULL */
static const struct job_transport *gathered; /* once all ranks are known to be there */

/* The lock keeps the old folder's keeper off the files while they move. */
static void move_to_run(struct launch launch)
{
    struct spool_place before = *spool_place();
    char checkpoints[PATH_MAX];
    TEXT_SET(checkpoints, "%s", checkpoint_client_folder());
    SCOPED_FILE lock = local_ranks_lock(before.folder);
    spool_move_to_run(launch);
    if (access(before.folder, F_OK) != 0)
        checkpoint_remove(before.folder, checkpoints);
}

static void prepare(void *unused)
{
    (void)unused;
    if (recorder_start() && !spool_is_owner())
        move_to_run(launcher_describe());
}

void job_prepare(void)
{
    GUARD_SCOPE();
    own_stack_run(prepare, NULL);
}

static bool has_joined(void)
{
    return spool && joined_pid == getpid();
}

static void enter(void *argument)
{
    const struct job *job = argument;
    struct spool_place before = *spool_place();
    struct launch launch = launcher_describe();
    bool is_launch = launch.job_key && launch.ranks == job->size && launch.rank >= 0;
    bool keeps_run = spool_is_owner() && (is_launch || (job->size == 1 && !spool->ranks));
    if (!keeps_run) {
        if (is_launch && launch.is_torchrun)
            move_to_run(launch);
        else
            move_to_run((struct launch){.job_key = job->key,
                                        .proxy_pid = getppid(),
                                        .rank = job->rank,
                                        .ranks = job->size});
    }
    if (!spool_is_owner())
        return;
    spool->ends_apart = true;
    spool->restarts = job->restarts;
    spool->ranks = job->size;
    spool->rank = job->rank;
    joined = *job;
    if (strcmp(before.folder, spool_place()->folder) != 0)
        last_rank_tell_launcher(&before);
}

bool job_enter(const struct job *job)
{
    GUARD_SCOPE();
    if (!recorder_start() || (has_joined() && (spool->ends_apart || job->size <= spool->ranks)))
        return false;
    own_stack_run(enter, (void *)job);
    return job_is_own(job);
}

bool job_is_own(const struct job *job)
{
    return joined.ends_apart == job->ends_apart && joined.size == job->size;
}

void job_place(const struct job *job)
{
    GUARD_SCOPE();
    if (spool && spool->ends_apart && !job->ends_apart && job->size < spool->ranks)
        return;
    bool has_started = has_joined() && spool->ends_apart && !job->ends_apart;
    joined = *job;
    struct track *track = recorder_own_track();
    if (!track)
        return;
    if (!recorder_track())
        pause_end_calls(track);
    tracks_set_main(track);
    spool->secondary |= job->secondary;
    spool->keeps_timeline = rank_list_contains(settings.timeline_ranks, job->rank);
    if (!spool->keeps_timeline)
        timeline_close();
    if (job->library)
        TEXT_SET(spool->mpi_library, "%s", job->library);
    spool->ends_apart = job->ends_apart;
    spool->ranks = job->size;
    spool->rank = job->rank;
    if (has_started)
        return;
    process_facts_measure(spool);
    sources_notify(ON_INTERVAL_BEGIN);
    spool_mark_time();
    spool->io_ticks = 0;
    spool->init_comm_ticks = track->shared->comm_ticks;
    spool->init_ticks = clock_ticks();
    pause_begin_interval(spool->init_ticks);
    call_tree_mark_startup(track, spool->init_ticks);
}

/* Only one rank warns, even if each of a launcher's processes believes that it is alone. */
static void say_warnings(const struct job *job)
{
    struct launch launch = launcher_describe();
    bool alone = job->size == 1 && launch.ranks > 1 && !(spool && spool->secondary);
    int rank = alone ? launch.rank : job->rank;
    if (rank != 0)
        return;
    recorder_say_warnings();
    struct failure failure = {""};
    if (!process_facts_check_output(&failure))
        text_say("%s; the job goes on, and its spool will be kept (set MPYPROF_OUTPUT)",
                 failure.text);
}

static void join(void *argument)
{
    const struct job *job = argument;
    int64_t start_ticks = clock_ticks();
    say_warnings(job);
    if (job->size > 1 && job->library_mark && preload_check_finds_missing(job->library_mark))
        obstacle = "some ranks lack the preload";
    checkpoint_client_start();
    checkpoint_client_catch_termination();
    job_place(job);
    if (job_is_own(job))
        joined_pid = getpid();
    sources_notify(ON_JOB_STARTED);
    spool_add_overhead(start_ticks);
}

bool job_join(const struct job *job)
{
    GUARD_SCOPE();
    own_stack_run(join, (void *)job);
    return recorder_start();
}

static void end_interval(void *unused)
{
    (void)unused;
    sources_notify(ON_INTERVAL_END);
}

void job_leave(void)
{
    struct track *main_track = tracks_main();
    if (!recorder_start() || !main_track)
        return;
    spool->finalize_comm_ticks = main_track->shared->comm_ticks;
    spool->finalize_ticks = clock_ticks();
    pause_end_interval(spool->finalize_ticks);
    GUARD_SCOPE();
    own_stack_run(end_interval, NULL);
}

void job_resume(void)
{
    spool->finalize_ticks = spool->cores_at_end.at_ns = 0;
    pause_continue_interval(clock_ticks());
}

static bool is_on_one_node(void)
{
    return launcher_describe().local_ranks >= joined.size;
}

void job_gather(const struct job_transport *transport, bool may_owe_messages)
{
    GUARD_SCOPE();
    if (obstacle || settings.collect == COLLECT_LATER)
        return;
    roll_call_start(joined.size, is_on_one_node(), may_owe_messages);
    if (transport->gather(roll_call_keeps_waiting)) {
        gathered = transport;
        return;
    }
    roll_call_give_up();
    obstacle = "some ranks lack the preload, or were later than MPYPROF_FINALIZE_WAIT";
}

static void finish_together(void)
{
    enum { ANY_SHORT, ANY_WITH_ROOM, ANSWERS };
    bool has_room = writer_choice_can_communicate();
    int64_t answers[ANSWERS] = {!has_room, has_room};
    gathered->maxima(answers, ANSWERS);
    if (answers[ANY_SHORT]) {
        if (has_room || !answers[ANY_WITH_ROOM] || !is_on_one_node())
            finalize_apart("a rank is short of memory or descriptors");
        return;
    }
    struct process_group world = gathered->open();
    clock_alignment_run(&world);
    collect_function *parallel = NULL;
    if (writer_choice_is_parallel(&world))
        parallel = gathered->load_parallel_writer();
    finalize_together(&world, parallel);
    world.free(&world);
}

static void finish(void *unused)
{
    (void)unused;
    recorder_stop();
    if (gathered)
        finish_together();
    else if (settings.collect == COLLECT_LATER)
        finalize_apart(NULL);
    else if (obstacle)
        finalize_apart(obstacle);
    else
        finalize_apart("the ranks have no way to reach each other");
    checkpoint_client_stop();
}

/* MPI's own files, or standard error, may pass the limit on a file's size, whose signal kills. */
static void run_ending(void (*ending)(void *), void *argument)
{
    GUARD_SCOPE();
    sigset_t too_large;
    sigset_t mask;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &too_large, &mask);
    own_stack_run(ending, argument);
    if (!sigismember(&mask, SIGXFSZ))
        sigtimedwait(&too_large, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void job_finish(void)
{
    run_ending(finish, NULL);
}

void job_note_exit_status(int status)
{
    failed = (status & 0xff) != 0;
}

static void end_at_exit(void *unused)
{
    (void)unused;
    finalize_at_exit(joined.if_unfinished, failed);
}

void job_at_exit(void)
{
    if (spool && !recorder_has_stopped())
        run_ending(end_at_exit, NULL);
}

static void end_apart(void *unused)
{
    (void)unused;
    recorder_stop();
    finalize_apart("the recording was ended early");
}

void job_end_early(void)
{
    if (!job_is_left_to_end() || spool->ranks <= 1) {
        job_at_exit();
        return;
    }
    job_leave();
    run_ending(end_apart, NULL);
}

static void leave_at_once(void *unused)
{
    (void)unused;
    finalize_leave("a rank called os._exit");
}

bool job_is_left_to_end(void)
{
    return spool && spool_is_owner() && spool->pid == getpid() && !recorder_has_stopped();
}

void job_at_immediate_exit(int status)
{
    if (!job_is_left_to_end())
        return;
    job_note_exit_status(status);
    if (spool->ranks > 1 && !spool->ends_apart)
        run_ending(leave_at_once, NULL);
    else
        run_ending(end_at_exit, NULL);
}

static void end_at_exec(void *next_records)
{
    finalize_at_exec(*(bool *)next_records);
}

void job_at_exec(bool next_records)
{
    run_ending(end_at_exec, &next_records);
}
