#include "lib/process/headroom.h"

#include "common/file.h"
#include "common/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

bool headroom_can_map(size_t size_bytes)
{
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory != MAP_FAILED && munmap(memory, size_bytes) == 0;
}

static rlim_t limit_on(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return RLIM_INFINITY;
    return limit.rlim_cur;
}

bool headroom_mapping_is_limited(void)
{
    return limit_on(RLIMIT_AS) != RLIM_INFINITY || limit_on(RLIMIT_DATA) != RLIM_INFINITY;
}

bool headroom_can_open(int descriptors)
{
    rlim_t limit = limit_on(RLIMIT_NOFILE);
    int end = (int)MIN(limit, INT_MAX);
    for (int file = end - 1; file >= 0 && descriptors > 0; file--)
        if (fcntl(file, F_GETFD) < 0)
            descriptors--;
    return descriptors <= 0;
}

struct cgroup_version {
    const char *line_mark;
    const char *root;
    const char *limit;
    const char *usage;
    const char *events;
    const char *cached[2];
};

static const struct cgroup_version versions[] = {
    {.line_mark = ":memory:",
     .root = "/sys/fs/cgroup/memory",
     .limit = "limit_in_bytes",
     .usage = "usage_in_bytes",
     .events = "oom_control",
     .cached = {"\ntotal_inactive_file ", "\ntotal_active_file "}},
    {.line_mark = "\n0::",
     .root = "/sys/fs/cgroup",
     .limit = "max",
     .usage = "current",
     .events = "events",
     .cached = {"\ninactive_file ", "\nactive_file "}},
};

/* The number that follows `key` in the file memory.`name`, or 0. */
static int64_t read_number(const char *folder, const char *name, const char *key)
{
    char path[PATH_MAX];
    char text[4096];
    TEXT_SET(path, "%s/memory.%s", folder, name);
    file_read_text(path, text, sizeof text);
    const char *found = strstr(text, key);
    if (!found)
        return 0;
    return strtoll(found + strlen(key), NULL, 10);
}

static void read_level(struct memory_cgroup *found, const struct cgroup_version *version,
                       const char *folder)
{
    int64_t limit_bytes = read_number(folder, version->limit, "");
    /* For no limit, version 2 has a word and version 1 a huge number. */
    if (limit_bytes <= 0 || limit_bytes > INT64_MAX / 2)
        return;
    int64_t room_bytes = limit_bytes - read_number(folder, version->usage, "") +
                         read_number(folder, "stat", version->cached[0]) +
                         read_number(folder, "stat", version->cached[1]);
    found->limit_bytes = MIN(limit_bytes, found->limit_bytes);
    found->room_bytes = MIN(room_bytes, found->room_bytes);
}

struct memory_cgroup headroom_cgroup(void)
{
    char lines[8192] = "\n";
    char folder[PATH_MAX];
    file_read_text("/proc/self/cgroup", lines + 1, sizeof lines - 1);
    struct memory_cgroup found = {INT64_MAX, INT64_MAX};
    for (const struct cgroup_version *version = versions; version < versions + COUNT_OF(versions);
         version++) {
        const char *path = strstr(lines, version->line_mark);
        if (!path)
            continue;
        path += strlen(version->line_mark);
        TEXT_SET(folder, "%s%.*s", version->root, (int)strcspn(path, "\n"), path);
        found.kills += read_number(folder, version->events, "\noom_kill ");
        for (; strlen(folder) >= strlen(version->root); *strrchr(folder, '/') = '\0')
            read_level(&found, version, folder);
    }
    return found;
}
