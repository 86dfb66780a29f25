#include "collector/trace_name.h"

#include "common/file.h"
#include "common/special_file.h"
#include "format/trace_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ATTEMPTS = 100, MAX_NUMBER = 1000000, LISTINGS = 3 };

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

/*
 * Moves a file, but fails with EEXIST rather than replace another. File systems differ in which way
 * of doing so they allow.
 */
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
    const char *base = path_base(name);
    const char *dot = strrchr(base, '.');
    const char *suffix = base + strlen(base);
    if (dot && dot != base)
        suffix = dot;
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
    hid_t access = trace_file_access();
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, access);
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

static bool leads_to(int folder, const char *path, int file)
{
    struct stat own;
    struct stat there;
    return fstat(file, &own) == 0 && fstatat(folder, path, &there, AT_SYMLINK_NOFOLLOW) == 0 &&
           there.st_dev == own.st_dev && there.st_ino == own.st_ino;
}

/* Updates `name` to the one that the file now has. */
static bool find_name(int file, char name[PATH_MAX], struct failure *failure)
{
    char folder[PATH_MAX];
    path_folder(folder, sizeof folder, name);
    bool found = leads_to(AT_FDCWD, name, file);
    /* A listing may miss a file that is renamed meanwhile. */
    for (int attempt = 0; attempt < LISTINGS && !found; attempt++) {
        DIR *listing = opendir(folder);
        for (struct dirent *entry; !found && listing && (entry = readdir(listing));)
            found = leads_to(dirfd(listing), entry->d_name, file) &&
                    text_format(name, PATH_MAX, "%s/%s", folder, entry->d_name);
        if (listing)
            closedir(listing);
    }
    if (!found)
        failure_set(failure, "cannot update %s: it has been moved or replaced", name);
    return found;
}

/*
 * A name can change hands between any check and a rename. So its file is first moved to a name of
 * our own, and checked there.
 */
bool trace_name_replace(int file, const char *name, const char *partial, struct failure *failure)
{
    char present[PATH_MAX];
    TEXT_SET(present, "%s", name);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        char aside[PATH_MAX];
        char numbered[PATH_MAX];
        if (!find_name(file, present, failure) || !trace_name_make_partial(aside, present, failure))
            return false;
        if (rename(present, aside) != 0) {
            int error = errno;
            unlink(aside);
            if (error == ENOENT)
                continue;
            return failure_set(failure, "cannot replace %s: %s", present, strerror(error));
        }
        bool is_own = leads_to(AT_FDCWD, aside, file);
        const char *successor = is_own ? partial : aside;
        if (!move(successor, present) && !move_to_numbered(successor, name, numbered))
            return failure_set(failure, "cannot write %s: %s; its trace is kept as %s", present,
                               strerror(errno), aside);
        if (is_own) {
            unlink(aside);
            return true;
        }
    }
    return failure_set(failure, "cannot replace %s: other jobs keep moving it", name);
}
