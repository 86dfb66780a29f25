#include "analysis/replay/trails.h"

#include <stdlib.h>

enum { LENT = 1, STILL_NAMED, FEWEST_SWEPT = 2048 };

void trail_free(struct trail *trail)
{
    *trail->link = trail->next;
    if (trail->next)
        trail->next->link = trail->link;
    free(trail);
}

void trails_pack(struct trails *trails, struct chain *chain, const struct trail *trail,
                 uint64_t *chains)
{
    for (int member = 0; member < trails->team->size; member++)
        chains[member] = trail ? trail->chains[member] : 0;
    if (chain && !map_get(&trails->lent, (uintptr_t)chain)) {
        chain = map_put(&trails->lent, (uintptr_t)chain, LENT) ? chain_keep(chain) : NULL;
        trails->out_of_memory |= !chain;
    }
    chains[trails->team->member] = (uintptr_t)chain;
}

struct trail *trails_unpack(struct trails *trails, const uint64_t *chains, struct chain **chain)
{
    size_t size_bytes = (size_t)trails->team->size * sizeof *chains;
    struct trail *trail = malloc(sizeof *trail + size_bytes);
    uint64_t own = chains[trails->team->member];
    *chain = map_get(&trails->lent, own) ? chain_keep((struct chain *)(uintptr_t)own) : NULL;
    trails->out_of_memory |= !trail;
    if (!trail)
        return NULL;
    *trail = (struct trail){trails->all, &trails->all, 1};
    if (trails->all)
        trails->all->link = &trail->next;
    memcpy(trail->chains, chains, size_bytes);
    return trails->all = trail;
}

bool trails_want_sweep(const struct trails *trails)
{
    return trails->lent.count > 2 * trails->lent_after_sweep + FEWEST_SWEPT;
}

void trails_sweep(struct trails *trails, struct post *post)
{
    for (const struct trail *trail = trails->all; trail; trail = trail->next)
        for (int member = 0; member < trails->team->size; member++)
            if (member != trails->team->member && trail->chains[member])
                POST_SEND(post, member, 0, trail->chains[member]);
    post_deliver(post);
    for (const struct letter *letter; (letter = post_read(post));)
        map_put(&trails->lent, *(const uint64_t *)(letter + 1), STILL_NAMED);
    struct map all = trails->lent;
    trails->lent = (struct map){0};
    for (const struct map_entry *entry = all.entries; entry < all.entries + all.capacity; entry++) {
        if (entry->value == LENT)
            chain_release((struct chain *)(uintptr_t)entry->key);
        else if (entry->value)
            trails->out_of_memory |= !map_put(&trails->lent, entry->key, LENT);
    }
    map_free(&all);
    trails->lent_after_sweep = trails->lent.count;
}

void trails_free(struct trails *trails)
{
    for (size_t i = 0; i < trails->lent.capacity; i++)
        if (trails->lent.entries[i].value)
            chain_release((struct chain *)(uintptr_t)trails->lent.entries[i].key);
    map_free(&trails->lent);
}
