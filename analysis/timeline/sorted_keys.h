/* This module searches an array of structs that is sorted by one of their int64_t fields. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sorted_keys {
    const void *items;
    size_t count;
    size_t item_bytes;
    size_t key_offset; /* of the field within an item */
};

#define SORTED_KEYS(first, length, field) \
    ((struct sorted_keys){.items = (first), \
                          .count = (length), \
                          .item_bytes = sizeof(__typeof__(*(first))), \
                          .key_offset = offsetof(__typeof__(*(first)), field)})

/* Returns how many items have a key that is less than `limit`. */
static inline size_t sorted_count_below(struct sorted_keys keys, int64_t limit)
{
    size_t low = 0;
    size_t high = keys.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const char *item = (const char *)keys.items + middle * keys.item_bytes;
        const int64_t *key = (const int64_t *)(item + keys.key_offset);
        if (*key < limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns how many items have a key that is at most `limit`. */
static inline size_t sorted_count_up_to(struct sorted_keys keys, int64_t limit)
{
    if (limit == INT64_MAX)
        return keys.count;
    return sorted_count_below(keys, limit + 1);
}
