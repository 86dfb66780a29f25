#include "lib/process/proc_stat.h"

#include "common/file.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

static int64_t read_field(const char *path, enum proc_stat_field field)
{
    char status[1024];
    file_read_text(path, status, sizeof status);
    const char *cursor = strrchr(status, ')');
    for (int i = 2; cursor && i < (int)field; i++)
        cursor = strchr(cursor + 1, ' ');
    if (!cursor)
        return 0;
    return strtoll(cursor, NULL, 10);
}

int64_t proc_stat_read(int pid, enum proc_stat_field field)
{
    char path[64];
    TEXT_SET(path, "/proc/%d/stat", pid);
    return read_field(path, field);
}

int64_t proc_stat_read_thread(int thread_id, enum proc_stat_field field)
{
    char path[64];
    TEXT_SET(path, "/proc/self/task/%d/stat", thread_id);
    return read_field(path, field);
}
