#include "lib/spool/spool_folder.h"

#include "common/file.h"
#include "common/hash.h"
#include "format/checkpoint_format.h"
#include "lib/process/clock.h"
#include "lib/process/process_facts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ANCESTORS = 32, MAX_SERIAL = 1000 };

static bool place_from_mapping(struct spool_place *place, const char *line)
{
    const char *path = strchr(line, '/');
    if (!path || !strstr(path_base(path), SPOOL_STATE_SUFFIX))
        return false;
    path_folder(place->folder, sizeof place->folder, path);
    const char *name = path_base(place->folder);
    if (!text_starts_with(name, SPOOL_FOLDER_PREFIX))
        return false;
    TEXT_SET(place->run, "%.*s", SPOOL_RUN_DIGITS, name + strlen(SPOOL_FOLDER_PREFIX));
    place->owner_pid = (int)strtol(path_base(path), NULL, 10);
    return place->owner_pid > 0;
}

/* An ancestor is known by the spool it has mapped: a variable would change the environment. */
bool spool_folder_find_ancestor(struct spool_place *place)
{
    bool found = false;
    int pid = getppid();
    for (int i = 0; i < MAX_ANCESTORS && pid > 0 && !found; i++, pid = process_facts_parent(pid)) {
        char line[PATH_MAX + 128];
        TEXT_SET(line, "/proc/%d/maps", pid);
        FILE *maps = fopen(line, "re");
        while (maps && !found && fgets(line, sizeof line, maps))
            found = place_from_mapping(place, line);
        if (maps)
            fclose(maps);
    }
    return found;
}

/* The name can be guessed, so a folder that is already there must be this user's alone. */
bool spool_folder_make_private(const char *folder)
{
    struct stat status;
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return false;
    errno = EACCES;
    return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 0022);
}

static bool name_folder(struct spool_place *place, const char *base, uint64_t key, int proxy_pid)
{
    TEXT_SET(place->run, "%0*" PRIx64, SPOOL_RUN_DIGITS, key >> (64 - 4 * SPOOL_RUN_DIGITS));
    /* The host's name keeps nodes apart where the base is on a shared file system. */
    char host[72] = "";
    gethostname(host, sizeof host - 1);
    errno = ENAMETOOLONG;
    return path_absolute(place->folder, sizeof place->folder, base) &&
           TEXT_ADD(place->folder, "/" SPOOL_FOLDER_PREFIX "%s-%s-%d", place->run, host, proxy_pid);
}

enum id_use { ID_FREE, ID_OF_EARLIER_RUN, ID_OF_LIVING_RANK };

/* A process that has joined no job, such as a wrapper or a helper script, says nothing. */
static enum id_use use_by_spool(int folder, const char *name, int own_rank)
{
    SCOPED_FILE file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    int32_t rank = -1;
    int32_t ranks = 0;
    file_read_at(file, &rank, sizeof rank, offsetof(struct spool_header, rank));
    file_read_at(file, &ranks, sizeof ranks, offsetof(struct spool_header, ranks));
    if (rank < 0 || !ranks || (rank != own_rank && ranks > 1))
        return ID_FREE;
    /* A process holds a lock on its state file for as long as it lives. */
    if (flock(file, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return ID_OF_EARLIER_RUN;
    return rank == own_rank ? ID_OF_LIVING_RANK : ID_FREE;
}

/* A node's keeper may write a checkpoint before the job, while other nodes are still starting. */
static bool has_checkpoint_of_job(const struct spool_place *place)
{
    char folder[PATH_MAX];
    checkpoint_folder_of(folder, process_facts_output_folder(), place->run);
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == EACCES;
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.')
            continue;
        SCOPED_FILE file = openat(dirfd(listing), entry->d_name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct checkpoint_header header;
        if (strstr(entry->d_name, CHECKPOINT_SUFFIX))
            found = file_read_at(file, &header, sizeof header, 0) && !header.is_before_job;
        else
            found = true;
    }
    closedir(listing);
    return found;
}

/*
 * Every rank finds the same answer without a message: a run that was cut short left spools on all
 * its nodes and a checkpoint that all can see, and this run writes none of its job until
 * MPI_Init has returned.
 */
static enum id_use use_of_id(const struct spool_place *place, int own_rank)
{
    DIR *listing = opendir(place->folder);
    if (!listing) {
        if (has_checkpoint_of_job(place))
            return ID_OF_EARLIER_RUN;
        return ID_FREE;
    }
    enum id_use use = ID_FREE;
    for (struct dirent *entry; use == ID_FREE && (entry = readdir(listing));)
        if (text_ends_with(entry->d_name, SPOOL_STATE_SUFFIX) &&
            strtol(entry->d_name, NULL, 10) != place->owner_pid)
            use = use_by_spool(dirfd(listing), entry->d_name, own_rank);
    closedir(listing);
    return use;
}

bool spool_folder_make(struct spool_place *place, const char *base, struct launch launch)
{
    place->owner_pid = getpid();
    /* A key comes again when one launch runs several programs in turn, or a port or pid does. */
    enum id_use use = ID_OF_EARLIER_RUN;
    uint64_t key = launch.ranks == 1 ? 0 : launch.job_key;
    for (int i = 0; key && use == ID_OF_EARLIER_RUN && i < MAX_SERIAL; i++) {
        if (!name_folder(place, base, hash_add(key, (uint64_t)i), launch.proxy_pid))
            return false;
        use = use_of_id(place, launch.rank);
    }
    if (use != ID_FREE) {
        key = hash_add(hash_add(clock_domain(), (uint64_t)place->owner_pid),
                       (uint64_t)clock_system_ns(CLOCK_REALTIME));
        if (!name_folder(place, base, key, place->owner_pid))
            return false;
    }
    return spool_folder_make_private(place->folder);
}

static bool file_path(char path[PATH_MAX], const struct spool_place *place, const char *suffix)
{
    errno = ENAMETOOLONG;
    return text_format(path, PATH_MAX, "%s%s", place->stem, suffix);
}

int spool_folder_open_file(const struct spool_place *place, const char *suffix, int flags)
{
    char path[PATH_MAX];
    if (!file_path(path, place, suffix))
        return -1;
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
}

int spool_folder_create_files(struct spool_place *place)
{
    /* A pid comes again after exec, and in a long run. */
    for (int serial = 0; serial < MAX_SERIAL; serial++) {
        TEXT_SET(place->stem, "%s/%d.%d.%d", place->folder, place->owner_pid, (int)getpid(),
                 serial);
        int events =
            spool_folder_open_file(place, SPOOL_EVENTS_SUFFIX, O_WRONLY | O_CREAT | O_EXCL);
        if (events >= 0) {
            close(events);
            return spool_folder_open_file(place, SPOOL_STATE_SUFFIX, O_RDWR | O_CREAT | O_EXCL);
        }
        if (errno != EEXIST)
            break;
    }
    return -1;
}

static void move_children(const struct spool_place *from, const struct spool_place *to)
{
    DIR *listing = opendir(from->folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        char path[PATH_MAX];
        if (strtol(entry->d_name, NULL, 10) == to->owner_pid &&
            TEXT_SET(path, "%s/%s", to->folder, entry->d_name))
            renameat(dirfd(listing), entry->d_name, AT_FDCWD, path);
    }
    if (listing)
        closedir(listing);
    spool_folder_remove(from->folder, to->owner_pid);
}

bool spool_folder_move_files(const struct spool_place *from, struct spool_place *to)
{
    static const char *const suffixes[] = {SPOOL_EVENTS_SUFFIX, SPOOL_STATE_SUFFIX};
    int reserved = spool_folder_create_files(to);
    if (reserved < 0)
        return false;
    close(reserved);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char old_path[PATH_MAX];
        char new_path[PATH_MAX];
        if (!file_path(old_path, from, suffixes[i]) || !file_path(new_path, to, suffixes[i]) ||
            rename(old_path, new_path) != 0)
            return false;
    }
    if (from->owner_pid == to->owner_pid)
        move_children(from, to);
    return true;
}

static void read_from_owner(const struct spool_place *place, void *field, size_t size,
                            size_t offset)
{
    struct spool_place owner;
    TEXT_SET(owner.stem, "%s/%d.%d.0", place->folder, place->owner_pid, place->owner_pid);
    SCOPED_FILE file = spool_folder_open_file(&owner, SPOOL_STATE_SUFFIX, O_RDONLY);
    file_read_at(file, field, size, offset);
}

bool spool_folder_owner_is_rank(const struct spool_place *place)
{
    int32_t rank = -1;
    read_from_owner(place, &rank, sizeof rank, offsetof(struct spool_header, rank));
    return rank >= 0;
}

int64_t spool_folder_spared_bytes(const struct spool_place *place)
{
    int64_t bytes = 0;
    read_from_owner(place, &bytes, sizeof bytes, offsetof(struct spool_header, spared_bytes));
    return bytes;
}

static bool open_driver_mark(const struct spool_place *place, int flags)
{
    struct spool_place mark;
    TEXT_SET(mark.stem, "%s/%d", place->folder, place->owner_pid);
    int file = spool_folder_open_file(&mark, ".driver", flags);
    return file >= 0 && close(file) == 0;
}

void spool_folder_mark_driver(const struct spool_place *place)
{
    open_driver_mark(place, O_WRONLY | O_CREAT);
}

bool spool_folder_is_driver(const struct spool_place *place)
{
    return open_driver_mark(place, O_RDONLY);
}

bool spool_folder_remove(const char *folder, int owner_pid)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT;
    for (struct dirent *entry; (entry = readdir(listing));) {
        /* A file without an owner is a claim that is no longer needed, or the keeper's lock. */
        long owner = strtol(entry->d_name, NULL, 10);
        if (!owner_pid || !owner || owner == owner_pid)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
    return rmdir(folder) == 0;
}

enum shortfall spool_shortfall_of(int error)
{
    if (error == EMFILE || error == ENFILE)
        return SHORTFALL_NO_DESCRIPTORS;
    if (error == ENOMEM)
        return SHORTFALL_NO_MEMORY;
    return SHORTFALL_SPOOL_FAILED;
}
