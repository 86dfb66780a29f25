#include "common/array.h"

#include <string.h>

bool array_reserve(void *items_address, size_t *capacity, size_t wanted, size_t item_bytes)
{
    size_t larger = wanted > 2 * *capacity ? wanted : 2 * *capacity;
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = reallocarray(items, larger, item_bytes);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = larger;
    return true;
}
