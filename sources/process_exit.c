/*
 * This source learns the exit status, and hears of os._exit and os.exec*, which run no destructor.
 * It also hears of the signals that the program sends itself, and of how its children ended.
 */
#include "common/file.h"
#include "common/text.h"
#include "lib/job/job.h"
#include "lib/loader/loaded_objects.h"
#include "lib/process/signal_frames.h"
#include "lib/record/endings.h"
#include "lib/record/source.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void (*next_exit)(int);

static void note_status(int status, void *unused)
{
    (void)unused;
    endings_note_exit(status);
    job_note_exit_status(status);
}

/* Our handler is registered after the loader's own, and so runs before the destructors. */
static void follow_exit(void)
{
    on_exit(note_status, NULL);
}

/*
 * A program that has the interpreter linked into it shares these imports, and may call them from a
 * signal handler. The trace cannot be written there, so the spool is left for mpyprof-recover.
 */
static bool may_end_job(void)
{
    return job_is_left_to_end() && !signal_frames_in_handler();
}

static void exit_at_once(int status)
{
    endings_note_line(0);
    endings_note_exit(status);
    sources_notify(ON_IMMEDIATE_EXIT);
    if (may_end_job())
        job_at_immediate_exit(status);
    next_exit(status);
}

static bool will_record(const char *path, char *const *environment)
{
    bool preloads = false;
    for (; environment && *environment; environment++)
        preloads |=
            text_starts_with(*environment, "LD_PRELOAD=") && strstr(*environment, "mpyprof");
    return preloads && text_starts_with(path_base(path), "python");
}

/* Returns whether the recording has ended. os.execvp tries every folder of PATH, most in vain. */
static bool before_exec(const char *path, char *const *environment)
{
    struct stat status;
    endings_note_exec(true);
    if (!may_end_job() || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        access(path, X_OK) != 0)
        return false;
    job_at_exec(will_record(path, environment));
    return !job_is_left_to_end();
}

static int after_failed_exec(bool has_ended)
{
    int cause = errno;
    endings_note_exec(false);
    if (has_ended)
        text_say("exec failed (%s); the rest of the program is not recorded", strerror(cause));
    errno = cause;
    return -1;
}

static int follow_execve(const char *path, char *const *arguments, char *const *environment)
{
    bool has_ended = before_exec(path, environment);
    execve(path, arguments, environment);
    return after_failed_exec(has_ended);
}

static int follow_execv(const char *path, char *const *arguments)
{
    bool has_ended = before_exec(path, environ);
    execv(path, arguments);
    return after_failed_exec(has_ended);
}

static int follow_fexecve(int file, char *const *arguments, char *const *environment)
{
    if (!may_end_job()) {
        endings_note_exec(true);
        fexecve(file, arguments, environment);
        return after_failed_exec(false);
    }
    char path[32];
    TEXT_SET(path, "/proc/self/fd/%d", file);
    bool has_ended = before_exec(path, environment);
    fexecve(file, arguments, environment);
    return after_failed_exec(has_ended);
}

static int follow_kill(pid_t pid, int number)
{
    if (number && (pid <= 0 || pid == getpid()))
        endings_note_line(number);
    return kill(pid, number);
}

static int follow_raise(int number)
{
    endings_note_line(number);
    return raise(number);
}

static pid_t after_wait(pid_t child, const int *status)
{
    if (child > 0 && status)
        endings_note_child(child, *status);
    return child;
}

static pid_t follow_wait(int *status)
{
    return after_wait(wait(status), status);
}

static pid_t follow_waitpid(pid_t pid, int *status, int options)
{
    return after_wait(waitpid(pid, status, options), status);
}

static pid_t follow_wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    return after_wait(wait4(pid, status, options, usage), status);
}

static bool choose_exit(struct import *import, void *unused)
{
    static const struct {
        const char *name;
        void *follower;
    } followed[] = {
        {"_exit", exit_at_once},     {"execv", follow_execv},     {"execve", follow_execve},
        {"fexecve", follow_fexecve}, {"kill", follow_kill},       {"raise", follow_raise},
        {"wait", follow_wait},       {"waitpid", follow_waitpid}, {"wait4", follow_wait4},
    };
    (void)unused;
    for (size_t i = 0; i < COUNT_OF(followed); i++) {
        if (strcmp(import->name, followed[i].name) == 0) {
            import->address = followed[i].follower;
            return true;
        }
    }
    return false;
}

/*
 * Only the interpreter's calls are followed. Other code calls _exit from signal handlers, where
 * nothing is safe.
 */
static void follow_immediate_exit(void)
{
    Dl_info info;
    struct link_map *python;
    next_exit = (void (*)(int))dlsym(RTLD_NEXT, "_exit");
    if (next_exit &&
        dladdr1(dlsym(RTLD_DEFAULT, "Py_IsInitialized"), &info, (void **)&python, RTLD_DL_LINKMAP))
        loaded_objects_rebind(python, choose_exit, NULL);
    dlerror();
}

const struct source process_exit_source = {
    {[ON_START] = follow_exit, [ON_INTERPRETER_READY] = follow_immediate_exit}};
