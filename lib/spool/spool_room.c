#include "lib/spool/spool_room.h"

#include "common/file.h"

#include <errno.h>
#include <sys/param.h>

enum { MOST_SPARED_BYTES = 1 << 30 };

static int64_t spared_bytes;

int64_t spool_room_measure(const char *folder)
{
    return MIN(file_system_free_bytes(folder) / 2, MOST_SPARED_BYTES);
}

void spool_room_spare(int64_t bytes)
{
    spared_bytes = bytes;
}

bool spool_room_allows(const char *folder, enum spool_use use, size_t size_bytes)
{
    int64_t left_bytes = file_system_free_bytes(folder) - (int64_t)size_bytes;
    int64_t least_bytes = spared_bytes;
    if (use != SPOOL_FOR_TIMELINE)
        least_bytes /= 2;
    if (left_bytes >= least_bytes)
        return true;
    errno = ENOSPC;
    return false;
}
