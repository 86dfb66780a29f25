#include "common/file.h"

#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

void file_close(const int *file)
{
    int saved_errno = errno;
    if (*file >= 0)
        close(*file);
    errno = saved_errno;
}

void file_close_all(void)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, 0, ~0u, 0) == 0)
        return;
#endif
    for (int file = 0; file < sysconf(_SC_OPEN_MAX) && file < 65536; file++)
        close(file);
}

bool file_read_at(int file, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool file_size_allowed(uint64_t size_bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size_bytes <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

bool file_write_at(int file, const void *bytes, size_t size, uint64_t offset)
{
    if (!file_size_allowed(offset + size))
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(file, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (put > 0)
            done += (size_t)put;
        else if (put == 0 || errno != EINTR)
            return false;
    }
    return true;
}

int64_t file_system_free_bytes(const char *path)
{
    struct statfs disk;
    if (statfs(path, &disk) != 0 || !disk.f_blocks)
        return INT64_MAX;
    double free_bytes = (double)disk.f_bavail * (double)disk.f_bsize;
    if (free_bytes < 1e18)
        return (int64_t)free_bytes;
    return INT64_MAX;
}

size_t file_read_text(const char *path, char *text, size_t size)
{
    size_t length = 0;
    SCOPED_FILE file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got;
    while (file >= 0 && length + 1 < size &&
           (got = read(file, text + length, size - 1 - length)) > 0)
        length += (size_t)got;
    text[length] = '\0';
    return length;
}

char *file_read_whole(const char *path)
{
    /* Merely to open a pipe could take it from the program. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > 16 << 20)
        return NULL;
    char *text = malloc((size_t)status.st_size + 1);
    if (text)
        file_read_text(path, text, (size_t)status.st_size + 1);
    return text;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void path_folder(char *folder, size_t size, const char *path)
{
    int length = (int)(path_base(path) - path);
    if (length == 0)
        text_format(folder, size, ".");
    else if (length == 1)
        text_format(folder, size, "/");
    else
        text_format(folder, size, "%.*s", length - 1, path);
}

bool path_absolute(char *absolute, size_t size, const char *path)
{
    char here[PATH_MAX];
    if (path[0] == '/' || !getcwd(here, sizeof here))
        return text_format(absolute, size, "%s", path);
    bool is_in_root = here[1] == '\0';
    if (is_in_root)
        return text_format(absolute, size, "/%s", path);
    return text_format(absolute, size, "%s/%s", here, path);
}
