#include "lib/spool/anchors.h"

#include "lib/process/clock.h"

#include <sys/param.h>

enum { FINEST_LEVEL = 10, COARSEST_LEVEL = 60 };

static int64_t anchor_of_cell(int64_t cell, int level)
{
    for (; level > FINEST_LEVEL; level--)
        cell = 2 * cell + (int64_t)(hash_add(hash_add(0, (uint64_t)level), (uint64_t)cell) >> 63);
    return cell << FINEST_LEVEL;
}

static void raise_level(struct anchors *anchors)
{
    int level = ++anchors->level;
    size_t kept = 0;
    for (size_t i = 0; i < anchors->count; i++) {
        struct anchor anchor = anchors->list[i];
        if (anchor_of_cell(anchor.unix_ns >> level, level) == anchor.unix_ns)
            anchors->list[kept++] = anchor;
    }
    anchors->count = kept;
}

void anchors_update(struct anchors *anchors, const struct spool_header *header, size_t most)
{
    struct clock_pair now = clock_read_pair();
    int64_t first_unix_ns = MAX(header->first_unix_ns, 0);
    int64_t now_unix_ns = first_unix_ns + (now.ns - header->first.ns);
    anchors->level = MAX(anchors->level, FINEST_LEVEL);
    while (anchors->level < COARSEST_LEVEL &&
           (now_unix_ns >> anchors->level) - (first_unix_ns >> anchors->level) >= (int64_t)most)
        raise_level(anchors);

    int level = anchors->level;
    int64_t from_unix_ns = MAX(anchors->known_until_unix_ns, first_unix_ns);
    double ns_per_tick = clock_pairs_ns_per_tick(header->first, now);
    for (int64_t cell = from_unix_ns >> level; cell <= now_unix_ns >> level; cell++) {
        int64_t unix_ns = anchor_of_cell(cell, level);
        if (unix_ns <= from_unix_ns || unix_ns > now_unix_ns || anchors->count == MOST_ANCHORS)
            continue;
        int64_t ago_ticks = (int64_t)((double)(now_unix_ns - unix_ns) / ns_per_tick);
        anchors->list[anchors->count++] =
            (struct anchor){.unix_ns = unix_ns, .ticks = now.ticks - ago_ticks};
    }
    anchors->known_until_unix_ns = now_unix_ns;
}

int64_t anchors_after(const struct anchors *anchors, int64_t ticks)
{
    size_t earlier = 0;
    for (size_t end = anchors->count; earlier < end;) {
        size_t middle = earlier + (end - earlier) / 2;
        if (anchors->list[middle].ticks <= ticks)
            earlier = middle + 1;
        else
            end = middle;
    }
    if (earlier >= anchors->count)
        return INT64_MAX;
    return anchors->list[earlier].ticks;
}
