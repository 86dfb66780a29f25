#include "lib/job/local_ranks.h"

#include "common/file.h"
#include "common/text.h"
#include "format/spool_process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static void add_rank(struct local_ranks *local, const struct spool_header *header, bool alive,
                     bool running)
{
    local->ranks++;
    local->joined += header->init_ticks != 0;
    local->alive += alive;
    local->running += running;
    local->job_size = header->ranks;
    if (header->rank < local->lowest_rank)
        local->lowest_rank = header->rank;
    cpu_set_t cores;
    if (alive && sched_getaffinity(header->pid, sizeof cores, &cores) == 0)
        CPU_OR(&local->cores, &local->cores, &cores);
}

struct local_ranks local_ranks_scan(const char *folder,
                                    void (*visit)(int, const struct spool_header *, bool))
{
    struct local_ranks local = {.lowest_rank = INT_MAX};
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!text_ends_with(entry->d_name, SPOOL_STATE_SUFFIX))
            continue;
        SCOPED_FILE file = openat(dirfd(listing), entry->d_name, O_RDWR | O_CLOEXEC);
        if (file < 0)
            continue;
        struct spool_header header;
        if (file_read_at(file, &header, sizeof header, 0) &&
            (header.version == SPOOL_VERSION || header.version == SPOOL_THINNED_VERSION)) {
            bool alive = spool_process_is_alive(file, &header);
            bool running = alive && !header.end_ticks;
            if (visit)
                visit(file, &header, running);
            local.spool_bytes += header.used_bytes;
            if (header.pid == header.owner_pid) {
                local.owners_alive += alive;
                local.owners_running += running;
                local.owners_unfinished += !header.end_ticks;
            } else if (!alive) {
                local.ended_children_bytes += lseek(file, 0, SEEK_END);
            }
            if (header.rank >= 0)
                add_rank(&local, &header, alive, running);
        }
    }
    if (listing)
        closedir(listing);
    return local;
}

int local_ranks_count_owners(const char *folder)
{
    int owners = 0;
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        char *rest;
        long owner = strtol(entry->d_name, &rest, 10);
        if (text_ends_with(rest, ".0" SPOOL_STATE_SUFFIX) && strtol(rest + 1, NULL, 10) == owner)
            owners++;
    }
    if (listing)
        closedir(listing);
    return owners;
}

int local_ranks_lock(const char *folder)
{
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (lock >= 0 && flock(lock, LOCK_EX) != 0 && errno == EINTR)
        continue;
    return lock;
}

bool local_ranks_is_claimed(const char *folder, const char *task)
{
    char path[PATH_MAX];
    return TEXT_SET(path, "%s/%s.claimed", folder, task) && access(path, F_OK) == 0;
}

bool local_ranks_claim(const char *folder, const char *task)
{
    char path[PATH_MAX];
    TEXT_SET(path, "%s/%s.claimed", folder, task);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file >= 0 && close(file) == 0;
}
