#include "analysis/what_if/path_pool.h"

size_t path_pool_add_path(struct path_pool *pool, uint64_t identity)
{
    size_t place = map_get(&pool->places, identity);
    if (place)
        return place;
    if (!ARRAY_PUSH(pool->paths, (struct pooled_path){0}) ||
        !map_put(&pool->places, identity, pool->paths.count))
        return 0;
    return pool->paths.count;
}

struct pooled_target *path_pool_add_target(struct path_pool *pool, int change, size_t place)
{
    while (pool->targets[change].count < place)
        if (!ARRAY_PUSH(pool->targets[change], (struct pooled_target){0}))
            return NULL;
    return &pool->targets[change].items[place - 1];
}

void path_pool_free(struct path_pool *pool)
{
    map_free(&pool->places);
    free(pool->paths.items);
    for (int i = 0; i < MOST_CHANGES; i++)
        free(pool->targets[i].items);
    *pool = (struct path_pool){0};
}
