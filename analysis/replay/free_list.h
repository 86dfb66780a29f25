/*
 * This module keeps freed blocks of one size for their next use, since the replay makes a few
 * blocks for every event.
 */
#pragma once

#include <stdlib.h>

enum { FREE_LIST_BLOCKS = 2048 };

struct free_list {
    int count;
    void *blocks[FREE_LIST_BLOCKS];
};

static inline void *free_list_take(struct free_list *list, size_t size)
{
    if (!list->count)
        return malloc(size);
    return list->blocks[--list->count];
}

static inline void free_list_empty(struct free_list *list)
{
    while (list->count)
        free(list->blocks[--list->count]);
}

static inline void free_list_give(struct free_list *list, void *block)
{
    if (list->count < FREE_LIST_BLOCKS)
        list->blocks[list->count++] = block;
    else
        free(block);
}
