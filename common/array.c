#include "common/array.h"

#include <string.h>
#include <sys/param.h>

bool array_reserve(void *items_address, size_t *capacity, size_t wanted, size_t item_bytes)
{
    size_t larger = MAX(wanted, 2 * *capacity);
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = reallocarray(items, larger, item_bytes);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = larger;
    return true;
}
