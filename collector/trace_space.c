#include "collector/trace_space.h"

#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

bool trace_space_can_write(const char *path, int64_t size_bytes)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return false;
    /* On some file systems MPI-IO always locks, and it aborts the job if it cannot. */
    struct flock lock = {.l_type = F_RDLCK, .l_len = 1};
    bool can_lock = fcntl(file, F_SETLK, &lock) == 0;
    close(file);
    return can_lock && file_size_allowed((uint64_t)size_bytes);
}

bool trace_space_reserve(const char *path, int64_t size_bytes)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool reserved = fallocate(file, FALLOC_FL_KEEP_SIZE, 0, size_bytes) == 0;
    int cause = errno;
    struct statvfs disk;
    if (!reserved && cause != ENOSPC && cause != EDQUOT && cause != EFBIG) {
        reserved = fstatvfs(file, &disk) != 0 || !disk.f_blocks ||
                   (double)disk.f_bavail * (double)disk.f_frsize >= (double)size_bytes;
        cause = ENOSPC;
    }
    close(file);
    errno = cause;
    return reserved;
}

void trace_space_release(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && truncate(path, status.st_size) != 0)
        errno = 0; /* the trace is whole all the same */
}
