#include "common/map.h"

#include <stdlib.h>

static bool grow(struct map *map)
{
    struct map larger = {.capacity = map->capacity ? 2 * map->capacity : 16, .count = map->count};
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            *map_probe(&larger, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = larger;
    return true;
}

bool map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (!map_get(map, key)) {
        if (2 * map->count >= map->capacity && !grow(map))
            return false;
        map->count++;
    }
    *map_probe(map, key) = (struct map_entry){key, value};
    return true;
}

void map_put_in_cache(struct map *map, uint64_t key, uint64_t value, size_t most)
{
    if (map->count == most)
        map_free(map);
    map_put(map, key, value);
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(map_probe(map, key) - map->entries);
    /* Pull back every later entry whose probe sequence crosses the hole. */
    for (size_t i = (hole + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
        if (((i - map_home(map, map->entries[i].key)) & mask) >= ((i - hole) & mask)) {
            map->entries[hole] = map->entries[i];
            hole = i;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

void *map_find_or_make(struct map *map, uint64_t key, size_t size_bytes)
{
    void *block = (void *)(uintptr_t)map_get(map, key);
    if (block)
        return block;
    block = calloc(1, size_bytes);
    if (block && !map_put(map, key, (uintptr_t)block)) {
        free(block);
        return NULL;
    }
    return block;
}

void map_free_with_blocks(struct map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free((void *)(uintptr_t)map->entries[i].value);
    map_free(map);
}
