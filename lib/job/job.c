#include "lib/job/job.h"

#include "common/rank_list.h"
#include "lib/job/checkpoint_client.h"
#include "lib/job/clock_alignment.h"
#include "lib/job/finalize.h"
#include "lib/job/preload_check.h"
#include "lib/process/guard.h"
#include "lib/process/launcher.h"
#include "lib/process/process_facts.h"
#include "lib/record/pause.h"
#include "lib/record/recorder.h"
#include "lib/record/source.h"
#include "lib/settings/settings.h"

static struct job joined;
static const char *obstacle;                 /* why the ranks must not exchange messages, or NULL */
static const struct job_transport *gathered; /* once all ranks are known to be there */

void job_prepare(void)
{
    if (recorder_start())
        spool_become_owner();
}

void job_place(const struct job *job)
{
    GUARD_SCOPE();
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
    TEXT_SET(spool->mpi_library, "%s", job->library);
    process_facts_measure(spool);
    spool_mark_time();
    spool->init_comm_ticks = track->shared->comm_ticks;
    spool->init_ticks = clock_ticks();
    pause_begin_interval(spool->init_ticks);
    call_tree_mark_startup(track, spool->init_ticks);
    spool->ranks = job->size;
    spool->rank = job->rank;
}

/* Only one rank warns, even if each of a launcher's processes believes that it is alone. */
static void say_warnings(const struct job *job)
{
    struct launch launch = launcher_describe();
    bool alone = job->size == 1 && launch.ranks > 1 && !(spool && spool->secondary);
    if (alone ? launch.rank != 0 : job->rank != 0)
        return;
    recorder_say_warnings();
    struct failure failure = {""};
    if (!process_facts_check_output(&failure))
        text_say("%s; the job goes on, and its spool will be kept (set MPYPROF_OUTPUT)",
                 failure.text);
}

bool job_join(const struct job *job)
{
    GUARD_SCOPE();
    say_warnings(job);
    if (job->size > 1 && job->library_mark && preload_check_finds_missing(job->library_mark))
        obstacle = "some ranks lack the preload";
    checkpoint_client_start();
    job_place(job);
    sources_notify(ON_JOB_STARTED);
    return recorder_start();
}

void job_leave(void)
{
    struct track *main_track = tracks_main();
    if (!recorder_start() || !main_track)
        return;
    spool->finalize_comm_ticks = main_track->shared->comm_ticks;
    spool->finalize_ticks = clock_ticks();
    pause_end_interval(spool->finalize_ticks);
}

/* A rank on another node may be slow, or may lack the preload, so that wait has a limit. */
void job_gather(const struct job_transport *transport)
{
    GUARD_SCOPE();
    if (obstacle || settings.collect == COLLECT_LATER)
        return;
    bool one_node = launcher_describe().local_ranks >= joined.size;
    if (transport->gather(one_node || !settings.finalize_wait_ns ? INT64_MAX
                                                                 : settings.finalize_wait_ns))
        gathered = transport;
    else
        obstacle = "some ranks lack the preload, or were later than MPYPROF_FINALIZE_WAIT";
}

void job_finish(void)
{
    GUARD_SCOPE();
    recorder_stop();
    if (gathered) {
        struct process_group world = gathered->open();
        clock_alignment_run(&world);
        finalize_together(&world,
                          settings.writer == WRITER_AUTO ? gathered->load_parallel_writer() : NULL);
        world.free(&world);
    } else if (settings.collect == COLLECT_LATER) {
        finalize_apart(NULL);
    } else {
        finalize_apart(obstacle ? obstacle : "the ranks have no way to reach each other");
    }
    checkpoint_client_stop();
}

void job_at_exit(void)
{
    GUARD_SCOPE();
    finalize_at_exit(joined.if_unfinished);
}
