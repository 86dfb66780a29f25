#include "pmpi/session.h"

#include "lib/job/job.h"
#include "lib/process/launcher.h"
#include "lib/record/episode.h"
#include "pmpi/mpi_group.h"
#include "pmpi/parallel_writer.h"
#include "pmpi/self_attributes.h"
#include "pmpi/waiting.h"

#include <pthread.h>

struct pmpi pmpi;

static bool started;
static struct job job;

/* A forked child is not a rank, whatever MPI would let it do. */
static void after_fork_in_child(void)
{
    started = false;
    call_recording = false;
}

static void check_launcher(int ranks)
{
    struct launch launch = launcher_describe();
    if (ranks == 1 && launch.ranks > 1 && launch.rank == 0 && !(spool && spool->secondary))
        text_say(
            "%s started %d processes, but each believes it is alone: the program uses %s (%s); "
            "start it with that MPI's own mpirun",
            launch.name, launch.ranks, mpi_library.version, mpi_library.path);
}

static void start_session(void)
{
    GUARD_SCOPE();
    job = (struct job){.rank = 0,
                       .size = 1,
                       .library = mpi_library.version,
                       .library_mark = "/libmpi",
                       .if_unfinished = "a rank exited without MPI_Finalize"};
    /* An episode sends no messages, so it need not know which ranks have the library. */
    if (episode_is_used)
        job.library_mark = NULL;
    MPI_Comm parent = pmpi.comm_null;
    pmpi.Comm_rank(pmpi.world, &job.rank);
    pmpi.Comm_size(pmpi.world, &job.size);
    pmpi.Comm_get_parent(&parent);
    job.secondary = parent != pmpi.comm_null;
    started = true;
    static bool follows_forks;
    if (!follows_forks)
        follows_forks = pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
    if (recorder_start()) {
        handles_start();
        call_measure_cost();
    }
    call_recording = job_join(&job);
    if (job_is_own(&job))
        check_launcher(job.size);
}

static void abandon_session(void)
{
    started = false;
    call_recording = false;
    communicators_forget_all();
    requests_forget_all();
}

extern const struct back_end back_end PER_ABI(back_end);
const struct back_end back_end = {.abi = ABI_NAME,
                                  .wrappers = wrappers,
                                  .load = pmpi_load,
                                  .unsupported_error = MPI_ERR_UNSUPPORTED_OPERATION,
                                  .adopt = start_session,
                                  .abandon = abandon_session};

static int forward_init(enum wrapped wrapped, int *argc, char ***argv, int required, int *provided)
{
    if (wrapped == WRAPPED_MPI_Init)
        return ((int (*)(int *, char ***))dispatch_next[wrapped])(argc, argv);
    return ((int (*)(int *, char ***, int, int *))dispatch_next[wrapped])(argc, argv, required,
                                                                          provided);
}

static int initialise(enum wrapped wrapped, int *argc, char ***argv, int required, int *provided)
{
    bool outermost = !call_is_nested() && !started;
    if (outermost)
        job_prepare();
    struct call call;
    call_prepare(&call, NULL);
    bool entered = outermost && call_enter(&call, wrapped);
    int result = forward_init(wrapped, argc, argv, required, provided);
    if (entered) {
        call_returned(&call, CALL_BLOCKING);
        call_end(&call);
    }
    if (outermost && !started && result == MPI_SUCCESS)
        start_session();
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

static collect_function *load_parallel_writer(void)
{
    return parallel_writer_load(ABI_NAME);
}

/* The call that is recorded as MPI_Finalize is the wait for the last rank to get there. */
static void end_session(void)
{
    static const struct job_transport transport = {.gather = mpi_group_gather,
                                                   .maxima = mpi_group_world_maxima,
                                                   .open = mpi_group_of_world,
                                                   .load_parallel_writer = load_parallel_writer};
    bool may_owe_messages = !self_attributes_delete_all();
    struct call call;
    call_prepare(&call, NULL);
    job_leave();
    bool entered = call_is_wanted(&call) && call_enter(&call, WRAPPED_MPI_Finalize);
    started = false;
    call_recording = false;
    if (entered) {
        call.on = handles_comm(pmpi.world);
        waiting_for_ranks(&call);
    }
    job_gather(&transport, may_owe_messages);
    if (entered) {
        call_returned(&call, CALL_BLOCKING);
        operation_without_peer(&call, OPERATION_BARRIER, 0);
        call_end(&call);
    }
    job_finish();
}

int session_finalize(void)
{
    if (started && job_is_own(&job) && !episode_is_used)
        end_session();
    started = false;
    call_recording = false;
    return ((int (*)(void))dispatch_next[WRAPPED_MPI_Finalize])();
}

/* The standard gives level 2 to flushing, which a spool does not need, and leaves the rest open. */
int session_control(int level)
{
    if (level == 0 || level == 1)
        recorder_set_paused(level == 0);
    return ((int (*)(int, ...))dispatch_next[WRAPPED_MPI_Pcontrol])(level);
}
