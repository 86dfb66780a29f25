/* Freed blocks of one size, kept for the next use: the replay makes a few for every event. */
#pragma once

#include <stdlib.h>

enum { FREE_LIST_BLOCKS = 2048 };

struct free_list {
    int count;
    void *blocks[FREE_LIST_BLOCKS];
};

static inline void *free_list_take(struct free_list *list, size_t size)
{
    return list->count ? list->blocks[--list->count] : malloc(size);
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
