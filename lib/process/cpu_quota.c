#include "lib/process/cpu_quota.h"

#include "common/file.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

enum { FOLDER_BYTES = 512 };

/* The number after `label` in a file of the cgroup, or -1. */
static int64_t read_number(const char *folder, const char *name, const char *label)
{
    char path[FOLDER_BYTES + 32];
    char text[512];
    char *end;
    TEXT_SET(path, "%s/%s", folder, name);
    file_read_text(path, text, sizeof text);
    const char *found = strstr(text, label);
    if (!found)
        return -1;
    int64_t number = strtoll(found + strlen(label), &end, 10);
    if (end == found + strlen(label))
        return -1;
    return number;
}

static void read_if_lower(struct spool_core_times *times, const char *folder, bool is_v1)
{
    int64_t quota_us = read_number(folder, is_v1 ? "cpu.cfs_quota_us" : "cpu.max", "");
    if (quota_us <= 0)
        return;
    int64_t period_us;
    if (is_v1)
        period_us = read_number(folder, "cpu.cfs_period_us", "");
    else
        period_us = read_number(folder, "cpu.max", " ");
    if (period_us <= 0)
        return;
    int64_t millicores = 1000 * quota_us / period_us;
    if (times->quota_millicores >= 0 && millicores >= times->quota_millicores)
        return;
    times->quota_millicores = millicores;
    if (is_v1)
        times->throttled_ns = read_number(folder, "cpu.stat", "throttled_time");
    else
        times->throttled_ns = 1000 * read_number(folder, "cpu.stat", "throttled_usec");
    times->throttled_periods_ns =
        1000 * period_us * read_number(folder, "cpu.stat", "nr_throttled");
}

/* Returns the part of /proc/PID/cgroup that names version 1's controller of CPUs, or NULL. */
static const char *find_v1_controller(const char *groups)
{
    const char *found = strstr(groups, ":cpu:");
    if (!found)
        found = strstr(groups, ":cpu,");
    if (!found)
        found = strstr(groups, ",cpu:");
    return found;
}

/* A container may see only the top of the path, as the root of the hierarchy. */
void cpu_quota_read(struct spool_core_times *times, int pid)
{
    char folder[FOLDER_BYTES];
    char groups[2048] = "\n";
    TEXT_SET(folder, "/proc/%d/cgroup", pid);
    file_read_text(folder, groups + 1, sizeof groups - 1);
    const char *v1 = find_v1_controller(groups);
    const char *line = v1;
    if (!line)
        line = strstr(groups, "\n0::");
    if (!line)
        return;
    const char *group = strchr(line, '/');
    const char *root = v1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup";
    if (!group || !TEXT_SET(folder, "%s%.*s", root, (int)strcspn(group, "\n"), group))
        return;
    for (char *slash = strchr(folder, '\0'); slash >= folder + strlen(root);
         slash = strrchr(folder, '/')) {
        *slash = '\0';
        read_if_lower(times, folder, v1);
    }
}
