#include "common/special_file.h"

#include <sys/stat.h>

bool special_file_check(const char *path, struct failure *failure)
{
    struct stat status;
    bool special = stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
    /* These names lead to a regular file when the descriptor has been redirected to one. */
    bool names_descriptor = text_starts_with(path, "/dev/std") ||
                            text_starts_with(path, "/dev/fd/") ||
                            text_starts_with(path, "/proc/self/fd/");
    if (special || names_descriptor)
        return failure_set(failure,
                           "cannot write %s: a trace must be a file, not a device or a pipe", path);
    return true;
}
