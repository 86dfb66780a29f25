#include "analysis/replay/rounds.h"

#include <stdlib.h>

/* Ranks that are further apart than this are not doing the same rounds. */
enum { MOST_OPEN = 1 << 14 };

struct round {
    int64_t members, sum_ns, max_ns, slowest;
};

struct share {
    int64_t number, ns, total_ns;
};

static void *find_or_make(struct map *map, int64_t key, size_t size_bytes)
{
    void *item = (void *)(uintptr_t)map_get(map, (uint64_t)key);
    if (!item && (item = calloc(1, size_bytes)) && !map_put(map, (uint64_t)key, (uintptr_t)item)) {
        free(item);
        return NULL;
    }
    return item;
}

static void end_round(struct rounds *rounds, int64_t rank, const struct share *share)
{
    bool has_room =
        rounds->open.count < MOST_OPEN || map_get(&rounds->open, (uint64_t)share->number);
    struct round *round =
        has_room ? find_or_make(&rounds->open, share->number, sizeof *round) : NULL;
    if (!round)
        return;
    round->sum_ns += share->ns;
    round->slowest = share->ns > round->max_ns ? rank : round->slowest;
    round->max_ns = share->ns > round->max_ns ? share->ns : round->max_ns;
    if (++round->members < rounds->members)
        return;
    rounds->imbalance_ns += (double)round->max_ns - (double)round->sum_ns / (double)round->members;
    rounds->changes += rounds->count++ && round->slowest != rounds->last_slowest;
    rounds->last_slowest = round->slowest;
    map_remove(&rounds->open, (uint64_t)share->number);
    free(round);
}

bool rounds_add(struct rounds *rounds, int64_t rank, int64_t ns, bool begins)
{
    struct share *share = find_or_make(&rounds->shares, rank, sizeof *share);
    if (!share)
        return false;
    if (begins && share->number)
        end_round(rounds, rank, share);
    share->ns = begins ? ns : share->ns + ns;
    share->number += begins;
    share->total_ns += ns;
    return true;
}

void rounds_finish(struct rounds *rounds)
{
    double sum_ns = 0, max_ns = 0;
    for (size_t i = 0; i < rounds->shares.capacity; i++) {
        struct share *share = (void *)(uintptr_t)rounds->shares.entries[i].value;
        if (!share)
            continue;
        end_round(rounds, (int64_t)rounds->shares.entries[i].key, share);
        sum_ns += (double)share->total_ns;
        max_ns = (double)share->total_ns > max_ns ? (double)share->total_ns : max_ns;
        free(share);
    }
    rounds->standing_ns = rounds->shares.count ? max_ns - sum_ns / (double)rounds->shares.count : 0;
    for (size_t i = 0; i < rounds->open.capacity; i++)
        free((void *)(uintptr_t)rounds->open.entries[i].value);
    map_free(&rounds->open);
    map_free(&rounds->shares);
}
