#include "lib/job/checkpoint_client.h"

#include "format/checkpoint_format.h"
#include "format/keeper_lock.h"
#include "lib/loader/installation.h"
#include "lib/process/clock.h"
#include "lib/process/guard.h"
#include "lib/process/process_facts.h"
#include "lib/settings/settings.h"
#include "lib/spool/spool.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Batch systems give about 30 s between SIGTERM and SIGKILL. */
enum { WAIT_STEPS = 4000, WAIT_STEP_NS = 5000000 };

static char keeper[PATH_MAX];
static char checkpoints[PATH_MAX];

/* posix_spawn is not safe in a signal handler, and fork would run the program's fork handlers. */
static void run_keeper(const char *interval_ns)
{
    char *const arguments[] = {keeper, (char *)spool_place()->folder, checkpoints,
                               (char *)interval_ns, NULL};
    char *const environment[] = {NULL};
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (pid == 0) {
        execve(keeper, arguments, environment);
        _exit(1);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    for (int i = 0; pid > 0 && i < WAIT_STEPS && waitpid(pid, NULL, WNOHANG) == 0; i++)
        nanosleep(&(struct timespec){0, i < 10 ? WAIT_STEP_NS / 10 : WAIT_STEP_NS}, NULL);
}

const char *checkpoint_client_folder(void)
{
    static char folder[PATH_MAX];
    checkpoint_folder_of(folder, process_facts_output_folder(), spool_place()->run);
    return folder;
}

void checkpoint_client_request(void)
{
    GUARD_SCOPE();
    if (keeper[0] && spool)
        run_keeper(NULL);
}

static bool handled_by(void (*handler)(int))
{
    struct sigaction action;
    return sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == handler;
}

static void on_termination(int number)
{
    checkpoint_client_request();
    /* A later handler that calls this one, as its predecessor, decides for itself what follows. */
    if (handled_by(on_termination)) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void checkpoint_client_stop(void)
{
    if (handled_by(on_termination))
        signal(SIGTERM, SIG_DFL);
}

/*
 * A process that adopts orphans, as the first in a container does, would be handed the keeper as
 * its child.
 */
static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

/*
 * wait() passes over a child that was cloned with no signal for its end, until that child calls
 * exec. So such a child stands between the program and the keeper, and adopts the keeper itself.
 */
static void run_keeper_unseen(const char *interval_ns)
{
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    if (syscall(SYS_clone, 0, 0, 0, 0, 0) == 0) {
        spool_leave_parent();
        file_close_all();
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        run_keeper(interval_ns);
        while (syscall(SYS_wait4, -1, NULL, 0, NULL) > 0)
            continue;
        syscall(SYS_exit_group, 0);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void checkpoint_client_start(void)
{
    GUARD_SCOPE();
    if (!spool || !spool_is_owner() || !settings.checkpoint_ns ||
        !installation_find(keeper, sizeof keeper, INSTALLED_MODULE, "mpyprof-keeper")) {
        keeper[0] = '\0';
        return;
    }
    TEXT_SET(checkpoints, "%s", checkpoint_client_folder());
    if (keeper_lock_holder_in(spool_place()->folder))
        return;
    int64_t start_ticks = clock_ticks();
    char interval_ns[24];
    TEXT_SET(interval_ns, "%" PRId64, settings.checkpoint_ns);
    if (adopts_orphans())
        run_keeper_unseen(interval_ns);
    else
        run_keeper(interval_ns);
    spool_add_overhead(start_ticks);
}

void checkpoint_client_catch_termination(void)
{
    if (!keeper[0] || !spool || !spool_is_owner() || !handled_by(SIG_DFL))
        return;
    struct sigaction action = {.sa_handler = on_termination, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGTERM, &action, NULL);
    pthread_atfork(NULL, NULL, checkpoint_client_stop);
}
