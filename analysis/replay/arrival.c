#include "analysis/replay/arrival.h"

/* It travels as itself, its trail, and the spells that a wait could be blamed on. */
void arrival_send(struct post *post, struct trails *trails, int to, int kind, const void *head,
                  size_t head_bytes, const struct arrival *arrival)
{
    if (!arrival || !arrival->history) {
        post_send(post, to, kind, head, head_bytes);
        return;
    }
    const struct spell *spells = arrival->history->spells, *end = spells + arrival->spells,
                       *first = end;
    while (first > spells && first[-1].end_ns > arrival->in_step_ns)
        first--;
    size_t members = (size_t)post->team->size, spell_bytes = (size_t)(end - first) * sizeof *first;
    char *contents = post_write(
        post, to, kind, head_bytes + sizeof *arrival + members * sizeof(uint64_t) + spell_bytes);
    if (!contents)
        return;
    struct arrival *copy = (struct arrival *)(contents + head_bytes);
    uint64_t *chains = (uint64_t *)(copy + 1);
    memcpy(contents, head, head_bytes);
    *copy = *arrival;
    copy->spells = end - first;
    trails_pack(trails, arrival->chain, arrival->trail, chains);
    memcpy(chains + members, first, spell_bytes);
}

struct arrival arrival_receive(struct trails *trails, const struct letter *letter,
                               size_t head_bytes)
{
    if (letter->size_bytes == head_bytes)
        return (struct arrival){0};
    const struct arrival *sent = (const struct arrival *)((const char *)(letter + 1) + head_bytes);
    const uint64_t *chains = (const uint64_t *)(sent + 1);
    struct arrival arrival = *sent;
    if (!(arrival.history = history_make((int)arrival.spells))) {
        trails->out_of_memory = true;
        return (struct arrival){0};
    }
    memcpy(arrival.history->spells, chains + trails->team->size,
           (size_t)arrival.spells * sizeof(struct spell));
    arrival.trail = trails_unpack(trails, chains, &arrival.chain);
    return arrival;
}
