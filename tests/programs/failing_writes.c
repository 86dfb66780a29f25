/*
 * This library is preloaded after mpyprof. After the first FAIL_AFTER writes to a partial trace,
 * further writes fail, or kill the process.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    static long writes;
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".partial") &&
        ++writes > strtol(getenv("FAIL_AFTER") ?: "0", NULL, 10)) {
        if (getenv("FAIL_FATALLY"))
            raise(SIGKILL);
        errno = EIO;
        return -1;
    }
    return syscall(SYS_pwrite64, file, bytes, size, offset);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset)
{
    return pwrite(file, bytes, size, offset);
}
