#include "lib/loader/command.h"

#include "common/array.h"
#include "lib/loader/installation.h"
#include "lib/process/headroom.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* What a command takes apart from its data, and the least that is worth starting one for. */
enum { COMMAND_BYTES = 8 << 20, LEAST_ROOM_BYTES = 2 * COMMAND_BYTES };

/*
 * The command's allocations are to fail before the cgroup is full, since the kernel would then kill
 * a rank.
 */
static void limit_memory(pid_t pid, int64_t room_bytes)
{
    struct rlimit limit;
    if (room_bytes == INT64_MAX || getrlimit(RLIMIT_DATA, &limit) != 0 ||
        limit.rlim_cur <= (rlim_t)room_bytes - COMMAND_BYTES)
        return;
    limit.rlim_cur = (rlim_t)room_bytes - COMMAND_BYTES;
    prlimit(pid, RLIMIT_DATA, &limit, NULL);
}

static pid_t start(const char *const *arguments, int output, short flags, struct failure *failure)
{
    char path[PATH_MAX];
    if (!installation_find(path, sizeof path, INSTALLED_COMMAND, arguments[0])) {
        failure_set(failure, "cannot find %s beside the library", arguments[0]);
        return 0;
    }
    int64_t room_bytes = headroom_cgroup().room_bytes;
    if (room_bytes < LEAST_ROOM_BYTES) {
        failure_set(failure, "cannot run %s: the job's cgroup has too little memory left", path);
        return 0;
    }
    ARRAY(char *) environment = {0};
    bool listed = true;
    for (char **variable = environ; variable && *variable && listed; variable++)
        listed = text_starts_with(*variable, "LD_PRELOAD=") || ARRAY_PUSH(environment, *variable);
    pid_t pid = 0;
    posix_spawn_file_actions_t actions;
    int error = ENOMEM;
    if (listed && ARRAY_PUSH(environment, NULL))
        error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
        posix_spawnattr_t attributes;
        posix_spawnattr_init(&attributes);
        posix_spawnattr_setflags(&attributes, flags);
        error = posix_spawn(&pid, path, &actions, &attributes, (char *const *)arguments,
                            environment.items);
        posix_spawnattr_destroy(&attributes);
        posix_spawn_file_actions_destroy(&actions);
    }
    free(environment.items);
    if (error) {
        failure_set(failure, "cannot run %s: %s", path, strerror(error));
        return 0;
    }
    limit_memory(pid, room_bytes);
    return pid;
}

/*
 * The command's status is not used, since a program that ignores or handles SIGCHLD may take it
 * from us.
 */
static void reap(pid_t pid)
{
    while (pid && waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

void command_show(const char *const *arguments)
{
    struct failure failure = {""};
    reap(start(arguments, STDERR_FILENO, 0, &failure));
    if (failure.text[0])
        text_say("%s", failure.text);
}

void command_add_symbols(const char *trace)
{
    struct failure ignored = {""};
    reap(start((const char *[]){"mpyprof-symbols", "--local", "--quiet", trace, NULL},
               STDERR_FILENO, 0, &ignored));
}

bool command_ask(const char *const *arguments, char *answer, size_t size, struct failure *failure)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return failure_set(failure, "cannot run %s: %s", arguments[0], strerror(errno));
    /* A launcher that kills the rank's process group must not stop it halfway through a file. */
    pid_t pid = start(arguments, ends[1], POSIX_SPAWN_SETPGROUP, failure);
    close(ends[1]);
    size_t length = 0;
    bool line_ended = false;
    char byte;
    for (;;) {
        ssize_t got = read(ends[0], &byte, 1);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            break;
        if (line_ended)
            length = 0;
        line_ended = byte == '\n';
        if (!line_ended && length + 1 < size)
            answer[length++] = byte;
    }
    answer[length] = '\0';
    close(ends[0]);
    reap(pid);
    return length || failure_set(failure, "%s ended without an answer", arguments[0]);
}
