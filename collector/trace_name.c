#include "collector/trace_name.h"

#include "common/file.h"
#include "common/special_file.h"
#include "format/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ATTEMPTS = 100, MAX_NUMBER = 1000000 };

bool trace_name_make_partial(char partial[PATH_MAX], const char *wanted, struct failure *failure)
{
    if (!special_file_check(wanted, failure))
        return false;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        path_folder(partial, PATH_MAX, wanted);
        text_append(partial, PATH_MAX, "/.mpyprof-%d-%d.partial", (int)getpid(), attempt);
        int file = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file >= 0)
            return close(file) == 0;
        if (errno != EEXIST)
            break;
    }
    return failure_set(failure, "cannot write %s: %s", wanted, strerror(errno));
}

/* Fails with EEXIST rather than replace a file. File systems differ in which way they allow. */
static bool move(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS)
        return false;
    if (link(from, to) == 0)
        return unlink(from) == 0 || errno == ENOENT;
    struct stat status;
    if (errno == EEXIST || lstat(to, &status) == 0) {
        errno = EEXIST;
        return false;
    }
    return rename(from, to) == 0;
}

static bool move_to_numbered(const char *from, const char *name, char numbered[PATH_MAX])
{
    const char *base = path_base(name), *dot = strrchr(base, '.');
    const char *suffix = dot && dot != base ? dot : base + strlen(base);
    for (int number = 1; number < MAX_NUMBER; number++) {
        text_format(numbered, PATH_MAX, "%.*s.%d%s", (int)(suffix - name), name, number, suffix);
        if (move(from, numbered))
            return true;
        if (errno != EEXIST)
            break;
    }
    return false;
}

static bool holds_something_else(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return true;
    hid_t access = trace_file_access(), file = H5Fopen(path, H5F_ACC_RDONLY, access);
    struct trace_facts facts;
    bool is_trace = file >= 0 && trace_file_read_facts(file, &facts);
    H5Fclose(file);
    H5Pclose(access);
    return !is_trace && lstat(path, &status) == 0;
}

bool trace_name_publish(const char *partial, char name[PATH_MAX], bool secondary,
                        struct failure *failure)
{
    char numbered[PATH_MAX];
    for (int attempt = 0; attempt < MAX_ATTEMPTS && !secondary; attempt++) {
        if (move(partial, name))
            return true;
        if (errno != EEXIST || holds_something_else(name) ||
            (!move_to_numbered(name, name, numbered) && errno != ENOENT))
            break;
    }
    if (!move_to_numbered(partial, name, numbered))
        return failure_set(failure, "cannot write %s: %s", name, strerror(errno));
    return text_format(name, PATH_MAX, "%s", numbered);
}
