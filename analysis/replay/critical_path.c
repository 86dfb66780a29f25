#include "analysis/replay/critical_path.h"

#include "analysis/replay/spares.h"

enum { RECENT_LINKS = 256, LOOKED_AT_FROM = 4 * RECENT_LINKS };

struct chain {
    struct chain *before;
    struct map *sums; /* by activity; only in the oldest link, which then has nothing else */
    int64_t activity, ns;
    int references, length; /* the length may be too high, once the past has been summed up */
};

static struct spares spare_links;

struct chain *chain_keep(struct chain *chain)
{
    if (chain)
        chain->references++;
    return chain;
}

void chain_release(struct chain *chain)
{
    while (chain && !--chain->references) {
        struct chain *before = chain->before;
        if (chain->sums) {
            map_free(chain->sums);
            free(chain->sums);
        }
        spares_give(&spare_links, chain);
        chain = before;
    }
}

static bool add(struct map *sums, uint64_t activity, uint64_t ns)
{
    return map_put(sums, activity, map_get(sums, activity) + ns);
}

static void sum_up_before(struct chain *link)
{
    struct chain *past = calloc(1, sizeof *past);
    if (!past)
        return;
    past->references = 1;
    bool well = (past->sums = calloc(1, sizeof *past->sums));
    for (const struct chain *old = link->before; old && well; old = old->before) {
        well = old->sums || add(past->sums, (uint64_t)old->activity, (uint64_t)old->ns);
        for (size_t i = 0; old->sums && i < old->sums->capacity && well; i++)
            well = !old->sums->entries[i].value ||
                   add(past->sums, old->sums->entries[i].key, old->sums->entries[i].value);
    }
    chain_release(well ? link->before : past);
    link->before = well ? past : link->before;
}

static void shorten(struct chain *chain)
{
    struct chain *oldest_kept = NULL;
    chain->length = 0;
    for (struct chain *link = chain; link; link = link->before)
        oldest_kept = ++chain->length == RECENT_LINKS ? link : oldest_kept;
    if (oldest_kept && chain->length > 2 * RECENT_LINKS) {
        sum_up_before(oldest_kept);
        chain->length = RECENT_LINKS;
    }
}

struct chain *chain_extend(struct chain *chain, int64_t activity, int64_t ns)
{
    if (chain && chain->references == 1 && chain->activity == activity && !chain->sums) {
        chain->ns += ns;
        return chain;
    }
    struct chain *link = spares_take(&spare_links, sizeof *link);
    if (!link)
        return chain;
    *link = (struct chain){chain, NULL, activity, ns, 1, chain ? chain->length + 1 : 1};
    if (link->length > LOOKED_AT_FROM)
        shorten(link);
    return link;
}

void chain_sum(const struct chain *chain, struct activity *activities)
{
    for (; chain; chain = chain->before) {
        activities[chain->activity].critical_ns += chain->ns;
        for (size_t i = 0; chain->sums && i < chain->sums->capacity; i++)
            if (chain->sums->entries[i].value)
                activities[chain->sums->entries[i].key].critical_ns +=
                    (int64_t)chain->sums->entries[i].value;
    }
}
