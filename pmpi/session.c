#include "pmpi/session.h"

#include "lib/ending.h"
#include "lib/kernels/kernel_calls.h"
#include "lib/launcher.h"
#include "lib/pause.h"
#include "lib/process_facts.h"
#include "lib/roll_call.h"
#include "lib/safekeeping.h"
#include "lib/sampler/sampler.h"
#include "lib/settings.h"
#include "pmpi/clock_alignment.h"
#include "pmpi/handles.h"
#include "pmpi/parallel_writer.h"
#include "pmpi/waiting.h"

#include <pthread.h>

static bool started, has_stranger;
static int world_size;

/* A forked child is not a rank, whatever MPI would let it do. */
static void after_fork_in_child(void)
{
    started = false;
    call_recording = false;
}

static void say_what_is_wrong(int rank, int ranks)
{
    struct launch launch = launcher_describe();
    bool alone_by_mistake = ranks == 1 && launch.ranks > 1 && !(spool && spool->secondary);
    if (alone_by_mistake ? launch.rank != 0 : rank != 0)
        return;
    recorder_say_warnings();
    struct failure failure = {""};
    if (!process_facts_check_output(&failure))
        text_say("%s; the job goes on, and its spool will be kept (set MPYPROF_OUTPUT)",
                 failure.text);
    if (alone_by_mistake)
        text_say(
            "%s started %d processes, but each believes it is alone: the program uses %s (%s); "
            "start it with that MPI's own mpirun",
            launch.name, launch.ranks, mpi_library.version, mpi_library.path);
}

/* No message is sent here: it could be taken for the program's by a rank that lacks the preload. */
static void start_session(void)
{
    int rank = 0, ranks = 1;
    MPI_Comm parent = pmpi.comm_null;
    pmpi.Comm_rank(pmpi.world, &rank);
    pmpi.Comm_size(pmpi.world, &ranks);
    pmpi.Comm_get_parent(&parent);
    started = true;
    pthread_atfork(NULL, NULL, after_fork_in_child);
    say_what_is_wrong(rank, ranks);
    world_size = ranks;
    has_stranger = ranks > 1 && roll_call_finds_stranger();
    if (!recorder_start())
        return;
    handles_start();
    call_measure_cost();
    safekeeping_start();
    recorder_mpi_started(rank, ranks, parent != pmpi.comm_null, mpi_library.version);
    kernel_calls_bind(false);
    sampler_start();
    call_recording = true;
}

static int initialise(enum wrapped wrapped, int *argc, char ***argv, int required, int *provided)
{
    bool outermost = !call_under_way && !started;
    if (outermost && recorder_start())
        spool_become_owner();
    struct call call;
    call_prepare(&call, NULL);
    bool entered = outermost && call_enter(&call, wrapped);
    int result = wrapped == WRAPPED_MPI_Init
                     ? ((int (*)(int *, char ***))dispatch_next[wrapped])(argc, argv)
                     : ((int (*)(int *, char ***, int, int *))dispatch_next[wrapped])(
                           argc, argv, required, provided);
    int saved_errno = errno;
    if (entered) {
        call_returned(&call, CALL_BLOCKING);
        call_end(&call);
    }
    if (outermost && !started && result == MPI_SUCCESS)
        start_session();
    errno = saved_errno;
    return result;
}

int session_init(int *argc, char ***argv)
{
    return initialise(WRAPPED_MPI_Init, argc, argv, 0, NULL);
}

int session_init_thread(int *argc, char ***argv, int required, int *provided)
{
    return initialise(WRAPPED_MPI_Init_thread, argc, argv, required, provided);
}

/*
 * The call recorded as MPI_Finalize is the wait for the last rank to get there. Whether a rank on
 * another node is slow or lacks the preload cannot be told, so that wait has a limit.
 */
static const char *gather_and_stop(void)
{
    struct call call;
    call_prepare(&call, NULL);
    recorder_mpi_finalizing();
    bool entered = call_is_wanted(&call) && call_enter(&call, WRAPPED_MPI_Finalize);
    call_recording = false;
    if (entered) {
        call.on = handles_comm(pmpi.world);
        waiting_for_members(&call);
    }
    bool one_node = launcher_describe().local_ranks >= world_size;
    const char *obstacle = NULL;
    if (has_stranger)
        obstacle = "some ranks lack the preload";
    else if (settings.collect == COLLECT_AT_FINALIZE &&
             !mpi_team_gather(one_node || !settings.finalize_wait_ns ? INT64_MAX
                                                                     : settings.finalize_wait_ns))
        obstacle = "some ranks lack the preload, or were later than MPYPROF_FINALIZE_WAIT";
    if (entered) {
        call_returned(&call, CALL_BLOCKING);
        operation_without_peer(&call, OPERATION_BARRIER, 0);
        call_end(&call);
    }
    recorder_stop();
    return obstacle;
}

int session_finalize(void)
{
    if (started) {
        int saved_errno = errno;
        started = false;
        const char *obstacle = gather_and_stop();
        if (settings.collect == COLLECT_LATER || obstacle) {
            ending_apart(settings.collect == COLLECT_LATER ? NULL : obstacle);
        } else {
            struct team world = mpi_team_of_world();
            clock_alignment_run(&world);
            ending_together(&world,
                            settings.writer == WRITER_AUTO ? parallel_writer_load(ABI_NAME) : NULL);
            mpi_team_free(&world);
        }
        safekeeping_stop();
        errno = saved_errno;
    }
    return ((int (*)(void))dispatch_next[WRAPPED_MPI_Finalize])();
}

/* The standard gives level 2 to flushing, which a spool does not need, and leaves the rest open. */
int session_control(int level)
{
    if (level == 0 || level == 1)
        pause_set(level == 0);
    return ((int (*)(int, ...))dispatch_next[WRAPPED_MPI_Pcontrol])(level);
}
