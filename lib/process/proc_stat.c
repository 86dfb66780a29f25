#include "lib/process/proc_stat.h"

#include "common/file.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

int64_t proc_stat_read(int pid, enum proc_stat_field field)
{
    char path[64], status[512];
    TEXT_SET(path, "/proc/%d/stat", pid);
    file_read_text(path, status, sizeof status);
    const char *cursor = strrchr(status, ')');
    for (int i = 2; cursor && i < (int)field; i++)
        cursor = strchr(cursor + 1, ' ');
    return cursor ? strtoll(cursor, NULL, 10) : 0;
}
