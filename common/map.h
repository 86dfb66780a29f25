/*
 * This module provides a hash map from 64-bit keys to non-zero 64-bit values. Zero-initialise a
 * map. It is not thread-safe.
 */
#pragma once

#include "common/hash.h"

#include <stdbool.h>

struct map_entry {
    uint64_t key;
    uint64_t value; /* 0 in a free entry */
};

struct map {
    struct map_entry *entries;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return (size_t)(key * HASH_MULTIPLIER >> 32) & (map->capacity - 1);
}

/*
 * Returns the entry that holds `key`, or the free entry where the key would go. The map must have
 * capacity.
 */
static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    size_t i = map_home(map, key);
    while (map->entries[i].value && map->entries[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

/* Returns 0 for an absent key. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map_probe(map, key)->value : 0;
}

/* Returns false when out of memory. Replacing a value never fails. */
bool map_put(struct map *map, uint64_t key, uint64_t value);
/*
 * Adds a new key to a map that serves as a cache. The cache is emptied once it holds `most` keys.
 */
void map_put_in_cache(struct map *map, uint64_t key, uint64_t value, size_t most);
void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);

/*
 * These two are for a map that owns a block for each key. map_find_or_make returns the key's block,
 * which is zeroed if it is new, or NULL when out of memory.
 */
void *map_find_or_make(struct map *map, uint64_t key, size_t size_bytes);
void map_free_with_blocks(struct map *map);
