/*
 * This library is preloaded into a tool. In the call that LATER_JOB_ENDS_AT names, later.h5 becomes
 * trace.h5.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void end_later_job(const char *call)
{
    const char *wanted = getenv("LATER_JOB_ENDS_AT");
    if (wanted && strcmp(call, wanted) == 0 && access("later.h5", F_OK) == 0 &&
        renameat(AT_FDCWD, "trace.h5", AT_FDCWD, "trace.1.h5") == 0)
        renameat(AT_FDCWD, "later.h5", AT_FDCWD, "trace.h5");
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int rename(const char *from, const char *to)
{
    end_later_job("rename");
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

ssize_t sendfile(int target, int source, off_t *offset, size_t size)
{
    end_later_job("sendfile");
    return syscall(SYS_sendfile, target, source, offset, size);
}

ssize_t sendfile64(int target, int source, off64_t *offset, size_t size)
{
    return sendfile(target, source, offset, size);
}
