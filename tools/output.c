#include "tools/output.h"

#include "tools/progress.h"

#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SIGNED_BYTES = 256, BUFFER_BYTES = 1 << 16 };

static const char *unfinished;

static void on_interrupt(int number)
{
    if (unfinished)
        unlink(unfinished);
    signal(number, SIG_DFL);
    raise(number);
}

bool output_failed(const struct output *output, const char *path)
{
    return failure_set(&output->trace->failure, "cannot write %s: %s", path, strerror(errno));
}

bool output_refuse(const struct output *output, const char *path)
{
    return failure_set(&output->trace->failure,
                       "%s exists, and is not an earlier output of this kind; --force replaces it",
                       path);
}

static bool is_signed(const char *path, off_t size_bytes, struct signature signature)
{
    char bytes[SIGNED_BYTES];
    size_t count = (size_t)MIN(size_bytes, SIGNED_BYTES);
    uint64_t offset = 0;
    if (signature.at_end)
        offset = (uint64_t)size_bytes - count;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bool found = file_read_at(file, bytes, count, offset) &&
                 memmem(bytes, count, signature.text, strlen(signature.text));
    close(file);
    return found;
}

bool output_may_replace(const struct output *output, const char *path)
{
    struct failure *failure = &output->trace->failure;
    struct stat there;
    struct stat trace;
    if (stat(path, &there) != 0)
        return true;
    if (S_ISDIR(there.st_mode))
        return failure_set(failure, "cannot write %s: it is a folder", path);
    if (stat(output->trace->path, &trace) == 0 && trace.st_dev == there.st_dev &&
        trace.st_ino == there.st_ino)
        return failure_set(failure, "cannot write %s: it is the trace itself", path);
    return output->force || !there.st_size || is_signed(path, there.st_size, output->signature) ||
           output_refuse(output, path);
}

static int open_partial(struct output *output, const char *path)
{
    char folder[PATH_MAX];
    if (!realpath(path, output->path))
        TEXT_SET(output->path, "%s", path);
    path_folder(folder, sizeof folder, output->path);
    errno = ENAMETOOLONG;
    int file = -1;
    if (TEXT_SET(output->partial, "%s/.mpyprof-XXXXXX", folder))
        file = mkstemp(output->partial);
    mode_t mask = umask(0);
    umask(mask);
    struct stat before;
    unfinished = NULL;
    if (file >= 0) {
        mode_t mode = 0666 & ~mask;
        if (stat(path, &before) == 0)
            mode = before.st_mode & 0777;
        fchmod(file, mode);
        unfinished = output->partial;
    }
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, 0}; *number; number++)
        if (signal(*number, on_interrupt) == SIG_IGN)
            signal(*number, SIG_IGN);
    return file;
}

bool output_open(struct output *output, const char *path)
{
    static char buffer[BUFFER_BYTES];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    signal(SIGXFSZ, SIG_IGN);
    progress_end();
    TEXT_SET(output->path, "%s", path);
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return true;
    struct stat there;
    bool is_stream = stat(path, &there) == 0 && !S_ISREG(there.st_mode) && !S_ISDIR(there.st_mode);
    int file;
    if (is_stream) {
        file = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        if (!output_may_replace(output, path))
            return false;
        progress_begin("writing");
        file = open_partial(output, path);
    }
    if (file < 0)
        return output_failed(output, path);
    if (file != STDOUT_FILENO) {
        dup2(file, STDOUT_FILENO);
        close(file);
    }
    return true;
}

bool output_close(struct output *output)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        output_failed(output, output->path);
    const char *failure = output->trace->failure.text;
    /* A network file system tells of a full quota only when a descriptor is closed. */
    if (unfinished && !failure[0] &&
        (close(dup(STDOUT_FILENO)) != 0 || rename(unfinished, output->path) != 0))
        output_failed(output, output->path);
    if (unfinished && failure[0])
        unlink(unfinished);
    unfinished = NULL;
    return !failure[0];
}
