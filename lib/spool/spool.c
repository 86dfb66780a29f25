#include "lib/spool/spool.h"

#include "common/file.h"
#include "format/keeper_lock.h"
#include "format/lost_children.h"
#include "lib/process/clock.h"
#include "lib/process/guard.h"
#include "lib/process/launcher.h"
#include "lib/settings/settings.h"
#include "lib/spool/spool_events.h"
#include "lib/spool/spool_mapping.h"
#include "lib/spool/spool_room.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    RETRY_NS = 200000,     /* to try at every call would slow the program while a shortage lasts */
    CHILD_BYTES = 1 << 20, /* a new child's files, with room for those that run to grow */
    ROOM_WAIT_STEPS = 200,
    ROOM_WAIT_STEP_NS = 5000000,
};

struct spool_header *spool;

/*
 * The lock is recursive, for the signal handler that exits or ends the job in the middle of an
 * append.
 */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct spool_place place;
static bool has_parent;
static bool forked;
static struct spool_mapping mapping;
static int64_t retry_ns;
static bool counted_as_lost;

/* A thread that is being cancelled would end in one of our calls on a file, with the lock held. */
static int take_lock(void)
{
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (!guard.holds_locks)
        pthread_mutex_lock(&lock);
    return cancellation;
}

static void release_lock(int cancellation)
{
    spool_unlock();
    pthread_setcancelstate(cancellation, NULL);
}

bool spool_try_lock(void)
{
    return pthread_mutex_trylock(&lock) == 0;
}

void spool_unlock(void)
{
    if (!guard.holds_locks)
        pthread_mutex_unlock(&lock);
}

/* Readers would take files without a header for a damaged spool. */
static void remove_new_files(void)
{
    GUARD_SCOPE();
    char path[PATH_MAX];
    if (TEXT_SET(path, "%s" SPOOL_STATE_SUFFIX, place.stem))
        unlink(path);
    if (TEXT_SET(path, "%s" SPOOL_EVENTS_SUFFIX, place.stem))
        unlink(path);
}

static bool map_new_files(void)
{
    SCOPED_FILE file = spool_folder_create_files(&place);
    if (file < 0)
        return false;
    if (!spool_mapping_open(&mapping, &place, file, sizeof *spool)) {
        remove_new_files();
        return false;
    }
    struct spool_header *header = (struct spool_header *)mapping.base;
    header->holds_lock = flock(file, LOCK_EX) == 0;
    header->version = SPOOL_VERSION;
    header->used_bytes = header->header_bytes = SPOOL_ALIGNED(sizeof *header);
    header->pid = getpid();
    header->owner_pid = place.owner_pid;
    header->rank = -1;
    TEXT_SET(header->run, "%s", place.run);
    memcpy(header->magic, SPOOL_MAGIC, sizeof header->magic);
    spool = header;
    return true;
}

static bool open_own_run(struct launch launch, struct failure *failure)
{
    const char *bases[] = {settings.spool, getenv("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        if (!bases[i] || !bases[i][0])
            continue;
        bool made = spool_folder_make(&place, bases[i], launch);
        int64_t spared_bytes = spool_room_measure(bases[i]);
        spool_room_spare(spared_bytes);
        bool mapped = made && map_new_files();
        /* Another rank that ends or calls exec removes the folder, if it is still empty. */
        if (made && !mapped && errno == ENOENT)
            mapped = spool_folder_make_private(place.folder) && map_new_files();
        if (mapped) {
            spool->spared_bytes = spared_bytes;
            if (failure->text[0])
                TEXT_ADD(failure->text, "; using %s", bases[i]);
            return true;
        }
        failure_set(failure, "cannot make a spool in %s: %s", bases[i], strerror(errno));
        if (made)
            spool_folder_remove(place.folder, place.owner_pid);
    }
    TEXT_ADD(failure->text, "; nothing is recorded (set MPYPROF_SPOOL)");
    return false;
}

static void count_as_lost(enum shortfall cause)
{
    char path[PATH_MAX];
    char own[PATH_MAX];
    if (counted_as_lost || !lost_children_path(path, place.folder, place.owner_pid, cause))
        return;
    mknod(path, S_IFREG | 0600, 0);
    counted_as_lost =
        TEXT_SET(own, "%s.%d.%llx", path, (int)getpid(), (unsigned long long)clock_ticks()) &&
        link(path, own) == 0;
}

static bool has_lost_children(void)
{
    char path[PATH_MAX];
    return lost_children_path(path, place.folder, place.owner_pid, SHORTFALL_SPOOL_FAILED) &&
           access(path, F_OK) == 0;
}

/*
 * The keeper makes room by folding the children that have ended. A new child waits a moment for
 * that room, unless an earlier child has waited in vain.
 */
static bool find_room_for_child(void)
{
    bool keeper_folds = keeper_wake(keeper_lock_holder_in(place.folder));
    for (int i = 0; !spool_room_allows(place.folder, SPOOL_FOR_TOTALS, CHILD_BYTES); i++) {
        if (!keeper_folds || i == ROOM_WAIT_STEPS || has_lost_children())
            return false;
        nanosleep(&(struct timespec){0, ROOM_WAIT_STEP_NS}, NULL);
    }
    return true;
}

static bool join_parents_run(void)
{
    int64_t spared_bytes = spool_folder_spared_bytes(&place);
    spool_room_spare(spared_bytes);
    if (!find_room_for_child()) {
        count_as_lost(spool_shortfall_of(ENOSPC));
        return false;
    }
    if (!map_new_files()) {
        count_as_lost(spool_shortfall_of(errno));
        return false;
    }
    spool->spared_bytes = spared_bytes;
    return true;
}

bool spool_open(const struct launch *own_run, struct failure *failure)
{
    GUARD_SCOPE();
    if (own_run) {
        int cancellation = take_lock();
        has_parent = forked = false;
        retry_ns = 0;
        spool_events_leave_parent();
        bool opened = open_own_run(*own_run, failure);
        release_lock(cancellation);
        return opened;
    }
    has_parent = forked || spool_folder_find_ancestor(&place);
    if (has_parent)
        return join_parents_run();
    return open_own_run(launcher_describe(), failure);
}

const struct spool_place *spool_place(void)
{
    return &place;
}

bool spool_is_owner(void)
{
    return !has_parent;
}

void spool_move_to_run(struct launch launch)
{
    GUARD_SCOPE();
    int cancellation = take_lock();
    bool nested = has_parent && spool_folder_owner_is_rank(&place);
    if (has_parent && !nested)
        spool_folder_mark_driver(&place);
    struct spool_place own;
    char base[PATH_MAX];
    path_folder(base, sizeof base, place.folder);
    bool made = spool_folder_make(&own, base, launch);
    /* The process has merely inherited a rank's environment. */
    if (made && nested && strcmp(own.run, place.run) == 0)
        made = spool_folder_make(&own, base, (struct launch){0});
    if (made && (has_parent || strcmp(own.folder, place.folder) != 0) &&
        spool_folder_move_files(&place, &own)) {
        place = own;
        has_parent = false;
        spool->owner_pid = place.owner_pid;
        spool->secondary |= nested;
        TEXT_SET(spool->run, "%s", place.run);
    }
    release_lock(cancellation);
}

void spool_leave_parent(void)
{
    /* Blank pages stay at the address, for a call that was under way when the fork came. */
    if (spool)
        spool_mapping_blank(&mapping);
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    spool = NULL;
    has_parent = forked = true;
    retry_ns = 0;
    counted_as_lost = false;
    spool_events_leave_parent();
}

void spool_close(void)
{
    static struct spool_header header;
    GUARD_SCOPE();
    int cancellation = take_lock();
    header = *spool;
    spool_mapping_blank(&mapping);
    *spool = header;
    mapping.usable_bytes = 0;
    retry_ns = INT64_MAX;
    release_lock(cancellation);
}

static bool grow_to(size_t size_bytes)
{
    if (size_bytes <= mapping.usable_bytes)
        return true;
    if (clock_system_ns(CLOCK_MONOTONIC) < retry_ns)
        return false;
    if (spool_mapping_grow(&mapping, &place, size_bytes))
        return true;
    spool_note(spool_shortfall_of(errno));
    retry_ns = clock_system_ns(CLOCK_MONOTONIC) + RETRY_NS;
    return false;
}

void *spool_allocate(size_t size_bytes, uint32_t number)
{
    GUARD_SCOPE();
    size_bytes = SPOOL_ALIGNED(size_bytes);
    struct spool_chunk *chunk = NULL;
    int cancellation = take_lock();
    size_t end = spool->used_bytes + sizeof *chunk + size_bytes;
    if (grow_to(end)) {
        chunk = spool_at(spool->used_bytes);
        chunk->size_bytes = (uint32_t)size_bytes;
        chunk->number = number;
        atomic_store_explicit(&spool->used_bytes, (uint32_t)end, memory_order_release);
    }
    release_lock(cancellation);
    if (!chunk)
        return NULL;
    return chunk + 1;
}

void spool_reserve(size_t size_bytes)
{
    GUARD_SCOPE();
    int cancellation = take_lock();
    size_t end = spool->used_bytes + size_bytes;
    if (end > mapping.usable_bytes && spool_room_bytes() > (int64_t)size_bytes)
        spool_mapping_grow(&mapping, &place, end);
    release_lock(cancellation);
}

void spool_publish(void *memory, enum spool_chunk_type type)
{
    atomic_store_explicit(&((struct spool_chunk *)memory - 1)->type, type, memory_order_release);
}

void *spool_allocate_published(size_t size_bytes, uint32_t number, enum spool_chunk_type type)
{
    void *memory = spool_allocate(size_bytes, number);
    if (memory)
        spool_publish(memory, type);
    return memory;
}

uint32_t spool_add_text(const char *text)
{
    size_t length = strnlen(text, SPOOL_NAME_BYTES - 1);
    char *copy = spool_allocate_published(length + 1, 0, CHUNK_REFERENCED);
    if (!copy)
        return 0;
    memcpy(copy, text, length);
    return spool_offset(copy);
}

bool spool_append_block(uint32_t track, int64_t first_record, const struct spool_record *records,
                        uint64_t bound_bytes, enum shortfall *cause)
{
    GUARD_SCOPE();
    int cancellation = take_lock();
    bool appended = spool_events_append(spool, &place, track, first_record, records, bound_bytes);
    *cause = spool_shortfall_of(errno);
    release_lock(cancellation);
    return appended;
}

void spool_append_held(void)
{
    if (!spool->held_since_ticks)
        return;
    GUARD_SCOPE();
    int cancellation = take_lock();
    spool_events_write_held(spool, &place);
    release_lock(cancellation);
}

int64_t spool_room_bytes(void)
{
    struct statfs disk;
    if (statfs(place.folder, &disk) != 0 || !disk.f_blocks)
        return INT64_MAX;
    double room_bytes = (double)disk.f_bavail * (double)disk.f_bsize / 2;
    /* Files in memory count against the job. */
    double memory_bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (disk.f_type == TMPFS_MAGIC && room_bytes > memory_bytes / 8)
        room_bytes = memory_bytes / 8;
    int sharers = launcher_describe().local_ranks;
    return (int64_t)(room_bytes / MAX(sharers, 1));
}

void spool_restore(void)
{
    GUARD_SCOPE();
    SCOPED_FILE old = spool_folder_open_file(&place, SPOOL_STATE_SUFFIX, O_RDONLY);
    if (old < 0 && errno == ENOENT && !has_parent && spool_folder_make_private(place.folder)) {
        SCOPED_FILE file =
            spool_folder_open_file(&place, SPOOL_STATE_SUFFIX, O_WRONLY | O_CREAT | O_EXCL);
        file_write_at(file, spool, spool->used_bytes, 0);
    }
}

void spool_count_lost_children(void)
{
    GUARD_SCOPE();
    lost_children_count(spool, place.folder);
}

void spool_note(enum shortfall shortfall)
{
    if (spool && !(atomic_load_explicit(&spool->shortfalls, memory_order_relaxed) & shortfall))
        atomic_fetch_or(&spool->shortfalls, shortfall);
}

void spool_mark_time(void)
{
    int cancellation = take_lock();
    spool->last = clock_read_pair();
    release_lock(cancellation);
}

void spool_add_overhead(int64_t since_ticks)
{
    if (spool)
        spool->overhead_ticks += clock_ticks() - since_ticks;
}
