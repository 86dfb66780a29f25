#include "lib/job/episode_job.h"

#include "lib/job/checkpoint_client.h"
#include "lib/job/job.h"
#include "lib/loader/loaded_objects.h"
#include "lib/process/guard.h"
#include "lib/process/process_facts.h"
#include "lib/record/episode.h"
#include "lib/record/recorder.h"
#include "lib/record/source.h"
#include "lib/settings/settings.h"

#include <unistd.h>

static void rest(void)
{
    tracks_withdraw();
    sources_notify(ON_EPISODE_END);
    spool_close();
    loaded_objects_undo_changes();
}

void episode_job_prepare(void)
{
    if (episode_is_used)
        return;
    recorder_configure();
    if (spool) {
        job_end_early();
        checkpoint_client_stop();
        rest();
    } else {
        /* Until the episode is ready, no thread's call is to start the recorder. */
        recorder_stop();
        sources_notify(ON_LOAD);
    }
    episode_is_used = true;
    /* The keeper would outlive the episode, and CUPTI cannot be started again. */
    settings.checkpoint_ns = 0;
    settings.gpu = false;
    loaded_objects_log_changes();
}

bool episode_job_begin(const char *folder, uint64_t key, const char *title)
{
    GUARD_SCOPE();
    TEXT_SET(settings.spool, "%s", folder);
    TEXT_SET(settings.output, "%s", folder);
    process_facts_start();
    process_facts_leave_out_earlier_use();
    /* Binding takes some time, which is not to be the episode's. */
    loaded_objects_redo_changes();
    sources_notify(ON_LIBRARY_LOADED);
    struct launch run = {.job_key = key, .proxy_pid = getpid(), .rank = -1, .ranks = -1};
    if (!recorder_restart(run)) {
        loaded_objects_undo_changes();
        return false;
    }
    TEXT_SET(spool->command, "%s", title);
    recorder_say_warnings();
    return true;
}

void episode_job_end(void)
{
    if (spool->ranks)
        job_leave();
    recorder_stop();
    GUARD_SCOPE();
    if (loaded_objects_open("libcuda.so.1"))
        spool_note(SHORTFALL_GPU_UNSEEN);
    rest();
}
