#include "lib/job/checkpoint_client.h"

#include "format/checkpoint_format.h"
#include "lib/job/local_ranks.h"
#include "lib/loader/installation.h"
#include "lib/process/guard.h"
#include "lib/process/process_facts.h"
#include "lib/settings/settings.h"
#include "lib/spool/spool.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Batch systems give about 30 s between SIGTERM and SIGKILL. */
enum { WAIT_STEPS = 4000, WAIT_STEP_NS = 5000000 };

static char keeper[PATH_MAX], checkpoints[PATH_MAX];

/* posix_spawn is not safe in a signal handler, and fork would run the program's fork handlers. */
static void run_keeper(const char *interval_ns)
{
    char *const arguments[] = {keeper, (char *)spool_place()->folder, checkpoints,
                               (char *)interval_ns, NULL};
    char *const environment[] = {NULL};
    sigset_t all, mask;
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

void checkpoint_client_start(void)
{
    if (!spool || !settings.checkpoint_ns ||
        !installation_find(keeper, sizeof keeper, INSTALLED_MODULE, "mpyprof-keeper")) {
        keeper[0] = '\0';
        return;
    }
    TEXT_SET(checkpoints, "%s", checkpoint_client_folder());
    if (local_ranks_claim(spool_place()->folder, "keeper")) {
        char interval_ns[24];
        TEXT_SET(interval_ns, "%" PRId64, settings.checkpoint_ns);
        run_keeper(interval_ns);
    }
    if (handled_by(SIG_DFL)) {
        struct sigaction action = {.sa_handler = on_termination, .sa_flags = SA_RESTART};
        sigfillset(&action.sa_mask);
        sigaction(SIGTERM, &action, NULL);
        pthread_atfork(NULL, NULL, checkpoint_client_stop);
    }
}
