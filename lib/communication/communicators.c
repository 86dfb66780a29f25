#include "lib/communication/communicators.h"

#include "common/map.h"
#include "common/secrets.h"
#include "lib/process/guard.h"

#include <pthread.h>
#include <stdlib.h>

/* Programs make and free communicators without end; what is kept of them has to stop growing. */
enum { MAX_TABLE_BYTES = 8 << 20, MAX_NAME_BYTES = 2 << 20 };

_Atomic uint64_t communicators_generation = 1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map alive[HANDLE_KIND_COUNT];
static struct map tables;
static struct map names;
static struct map made_before;
static struct map earlier; /* the first communicator of each group that is older than the episode */
static size_t table_bytes;
static size_t name_bytes;
static uint32_t recorded;
static uint32_t records[SPOOL_MAX_COMMUNICATORS]; /* offsets in the spool, by number */

struct peers peers_from(const int32_t *world_ranks, int32_t count)
{
    struct peers peers = {.count = count};
    if (count)
        peers.first = world_ranks[0];
    if (count > 1)
        peers.stride = world_ranks[1] - world_ranks[0];
    bool regular = true;
    for (int32_t i = 0; i < count && regular; i++)
        regular = world_ranks[i] == peers.first + (int64_t)i * peers.stride;
    if (regular)
        return peers;
    GUARD_SCOPE();
    size_t size_bytes = (size_t)count * sizeof *world_ranks;
    uint64_t key = hash_bytes(0, world_ranks, size_bytes);
    pthread_mutex_lock(&lock);
    int32_t *table = (int32_t *)(uintptr_t)map_get(&tables, key);
    if (!table && table_bytes < MAX_TABLE_BYTES) {
        table = malloc(size_bytes);
        if (table) {
            memcpy(table, world_ranks, size_bytes);
            table_bytes += size_bytes;
            map_put(&tables, key, (uintptr_t)table);
        }
    }
    pthread_mutex_unlock(&lock);
    if (!table)
        spool_note(SHORTFALL_COMMUNICATORS_UNNAMED);
    return (struct peers){.table = table, .first = PEER_OUTSIDE, .stride = 0, .count = count};
}

static struct communicator *entry_of(enum handle_kind kind, uintptr_t handle)
{
    return (struct communicator *)(uintptr_t)map_get(&alive[kind], handle);
}

bool communicators_find(enum handle_kind kind, uintptr_t handle, struct communicator *found)
{
    pthread_mutex_lock(&lock);
    const struct communicator *entry = entry_of(kind, handle);
    if (entry)
        *found = *entry;
    pthread_mutex_unlock(&lock);
    return entry;
}

bool communicators_forget(enum handle_kind kind, uintptr_t handle, struct communicator *found)
{
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    struct communicator *entry = entry_of(kind, handle);
    bool known = entry;
    if (known)
        *found = *entry;
    map_remove(&alive[kind], handle);
    communicators_generation++;
    pthread_mutex_unlock(&lock);
    free(entry);
    return known;
}

static void record(enum handle_kind kind, struct communicator *made, const uint64_t *origin)
{
    static const enum communicator_kind kinds[] = {COMMUNICATOR_INTRA, COMMUNICATOR_WINDOW,
                                                   COMMUNICATOR_FILE, COMMUNICATOR_INTRA};
    made->id = made->number = made->record = 0;
    struct spool_communicator *row = NULL;
    if (recorded + 1 < SPOOL_MAX_COMMUNICATORS)
        row = spool_allocate(sizeof *row, recorded + 1);
    if (!row) {
        spool_note(SHORTFALL_COMMUNICATORS_UNNAMED);
        return;
    }
    if (origin) {
        uint64_t key = hash_add(hash_add(*origin, kind), made->members);
        uint64_t occurrence = map_get(&made_before, key) + 1;
        if (map_put(&made_before, key, occurrence))
            made->id = hash_add(key, occurrence) >> 1;
    }
    made->number = ++recorded;
    made->record = records[made->number] = spool_offset(row);
    row->id = made->id;
    if (made->inter)
        row->kind = COMMUNICATOR_INTER;
    else
        row->kind = (int32_t)kinds[kind];
    row->size = made->size;
    row->rank = made->rank;
    spool_publish(row, CHUNK_COMMUNICATOR);
}

/* The caller holds the lock. */
static void keep(enum handle_kind kind, uintptr_t handle, const struct communicator *made)
{
    struct communicator *entry = entry_of(kind, handle);
    if (!entry)
        entry = malloc(sizeof *entry);
    if (entry) {
        *entry = *made;
        if (!map_put(&alive[kind], handle, (uintptr_t)entry))
            free(entry);
    }
    communicators_generation++;
}

void communicators_add(enum handle_kind kind, uintptr_t handle, struct communicator *made,
                       const uint64_t *origin, const char *name)
{
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    record(kind, made, origin);
    keep(kind, handle, made);
    pthread_mutex_unlock(&lock);
    if (name[0])
        communicators_name(made, name);
}

void communicators_add_earlier(uintptr_t handle, struct communicator *made, const char *name)
{
    static const uint64_t origin = UINT64_MAX;
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    struct communicator *first = map_find_or_make(&earlier, made->members, sizeof *first);
    if (first && first->number)
        *made = *first;
    else if (first)
        record(HANDLE_COMM, made, &origin);
    else
        record(HANDLE_COMM, made, NULL);
    if (first)
        *first = *made;
    keep(HANDLE_COMM, handle, made);
    pthread_mutex_unlock(&lock);
    if (name[0])
        communicators_name(made, name);
}

void communicators_forget_all(void)
{
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    for (size_t kind = 0; kind < COUNT_OF(alive); kind++)
        map_free_with_blocks(&alive[kind]);
    map_free_with_blocks(&earlier);
    map_free(&names);
    map_free(&made_before);
    name_bytes = 0;
    recorded = 0;
    communicators_generation++;
    pthread_mutex_unlock(&lock);
}

/* A file's communicator is named by its path. */
static uint32_t add_name(const char *name)
{
    char masked[SPOOL_NAME_BYTES];
    TEXT_SET(masked, "%s", name);
    secrets_mask(masked);
    return spool_add_text(masked);
}

void communicators_name(const struct communicator *communicator, const char *name)
{
    GUARD_SCOPE();
    if (!communicator->record)
        return;
    uint64_t key = hash_text(0, name);
    pthread_mutex_lock(&lock);
    uint32_t offset = (uint32_t)map_get(&names, key);
    if (!offset && name_bytes < MAX_NAME_BYTES) {
        offset = add_name(name);
        if (offset) {
            name_bytes += strlen(spool_at(offset)) + 1 + sizeof(struct spool_chunk);
            map_put(&names, key, offset);
        }
    }
    pthread_mutex_unlock(&lock);
    ((struct spool_communicator *)spool_at(communicator->record))->name = offset;
}

const char *communicators_name_of(uint32_t number)
{
    if (!number)
        return NULL;
    const struct spool_communicator *row = spool_at(records[number]);
    if (!row->name)
        return NULL;
    return spool_at(row->name);
}
