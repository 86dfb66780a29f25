#include "lib/communication/requests.h"

#include "common/spin_lock.h"
#include "lib/process/guard.h"

#include <stdlib.h>

struct entry {
    struct request request;
    uint64_t moment;
    struct entry *older; /* with the same handle, or next in the free list */
};

_Atomic uint64_t requests_moment;
atomic_bool requests_may_be_cancelled;

static atomic_flag lock = ATOMIC_FLAG_INIT;
static struct map tables[REQUEST_TABLES];
static struct map made_before;
static struct entry *free_entries;

/* Numbers fit a signed 32-bit column, skip 0, and come round after two thousand million. */
static uint32_t next_number(void)
{
    uint64_t moment = requests_now();
    atomic_store_explicit(&requests_moment, moment + 1, memory_order_relaxed);
    return (uint32_t)(moment % INT32_MAX) + 1;
}

uint32_t requests_next_number(void)
{
    spin_lock(&lock);
    uint32_t number = next_number();
    spin_unlock(&lock);
    return number;
}

static struct entry *newest(enum request_table table, uintptr_t handle)
{
    return (struct entry *)(uintptr_t)map_get(&tables[table], handle);
}

static void release(struct entry *entry)
{
    entry->older = free_entries;
    free_entries = entry;
}

uint32_t requests_add(enum request_table table, uintptr_t handle, const struct request *request)
{
    GUARD_SCOPE();
    spin_lock(&lock);
    uint32_t fresh = next_number();
    uint32_t number = request->number;
    if (!number && !request->persistent)
        number = fresh;
    struct entry *entry = free_entries;
    if (entry)
        free_entries = entry->older;
    else
        entry = malloc(sizeof *entry);
    if (entry) {
        *entry = (struct entry){*request, requests_now(), newest(table, handle)};
        entry->request.number = number;
        if (!map_put(&tables[table], handle, (uintptr_t)entry))
            release(entry);
    }
    spin_unlock(&lock);
    return number;
}

bool requests_peek(uintptr_t handle, struct request *found)
{
    spin_lock(&lock);
    const struct entry *entry = newest(TABLE_OF_REQUESTS, handle);
    bool active = entry && entry->request.number;
    if (active)
        *found = entry->request;
    spin_unlock(&lock);
    return active;
}

int32_t requests_next_in_order(const struct envelope *envelope)
{
    GUARD_SCOPE();
    uint64_t key = envelope_channel(envelope);
    spin_lock(&lock);
    uint64_t before = map_get(&made_before, key);
    if (!map_put(&made_before, key, before + 1))
        spool_note(SHORTFALL_ORDER_LOST);
    spin_unlock(&lock);
    return (int32_t)(before & INT32_MAX);
}

bool requests_mark_ready(uintptr_t handle, int64_t partitions, struct request *found)
{
    spin_lock(&lock);
    struct entry *entry = newest(TABLE_OF_REQUESTS, handle);
    struct request *request = entry ? &entry->request : NULL;
    bool are_last = false;
    if (request && request->number && partitions > 0 &&
        partitions <= request->partitions - request->partitions_ready) {
        request->partitions_ready += (int32_t)partitions;
        are_last = request->partitions_ready == request->partitions;
        *found = *request;
    }
    spin_unlock(&lock);
    return are_last;
}

bool requests_start(uintptr_t handle, struct request *started)
{
    spin_lock(&lock);
    struct entry *entry = newest(TABLE_OF_REQUESTS, handle);
    bool known = entry && entry->request.persistent;
    if (known) {
        entry->request.number = next_number();
        entry->request.starts++;
        entry->request.partitions_ready = 0;
        *started = entry->request;
    }
    spin_unlock(&lock);
    return known;
}

bool requests_end(enum request_table table, uintptr_t handle, uint64_t moment, bool freed,
                  struct request *ended)
{
    spin_lock(&lock);
    struct entry *entry = newest(table, handle);
    struct entry *newer = NULL;
    for (; entry && entry->moment > moment; entry = entry->older)
        newer = entry;
    bool active = entry && entry->request.number;
    if (entry) {
        *ended = entry->request;
        entry->request.number = 0;
    }
    if (entry && (freed || !entry->request.persistent)) {
        if (newer)
            newer->older = entry->older;
        else if (entry->older)
            map_put(&tables[table], handle, (uintptr_t)entry->older);
        else
            map_remove(&tables[table], handle);
        release(entry);
    }
    spin_unlock(&lock);
    return active;
}

void requests_forget_all(void)
{
    GUARD_SCOPE();
    spin_lock(&lock);
    for (struct map *table = tables; table < tables + REQUEST_TABLES; table++) {
        for (size_t i = 0; i < table->capacity; i++) {
            struct entry *entry = (struct entry *)(uintptr_t)table->entries[i].value;
            while (entry) {
                struct entry *older = entry->older;
                release(entry);
                entry = older;
            }
        }
        map_free(table);
    }
    map_free(&made_before);
    spin_unlock(&lock);
}
