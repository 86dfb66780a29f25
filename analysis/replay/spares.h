/* Freed blocks of one size, kept for the next use: the replay makes a few for every event. */
#ifndef MPYPROF_SPARES_H
#define MPYPROF_SPARES_H

#include <stdlib.h>

enum { MOST_SPARES = 2048 };

struct spares {
    int count;
    void *blocks[MOST_SPARES];
};

static inline void *spares_take(struct spares *spares, size_t size)
{
    return spares->count ? spares->blocks[--spares->count] : malloc(size);
}

static inline void spares_give(struct spares *spares, void *block)
{
    if (spares->count < MOST_SPARES)
        spares->blocks[spares->count++] = block;
    else
        free(block);
}

#endif
