#include "analysis/waits.h"

#include <math.h>
#include <stdlib.h>

enum { QUICK_NODES = 2000000, QUICK_RANKS = 1024 };
/* Pickling an array copies it about twice. */
#define PICKLED_BYTES_PER_S 2e9

bool waits_are_quick(const struct trace *trace, int64_t most_events)
{
    return trace->rows[TABLE_TIMELINE] <= most_events && trace->rows[TABLE_NODES] <= QUICK_NODES &&
           trace->facts.ranks <= QUICK_RANKS;
}

static bool add_site(struct waits *waits, const struct profile *profile, struct map *places,
                     const struct call_sums *sums, size_t position)
{
    const struct path *all = waits->replay.paths.list.items, *path = &all[sums->path];
    uint64_t key = (uint64_t)path->function << 32 | (uint32_t)path->site;
    struct call_site fresh = {&profile->functions[path->function],
                              path->site < 0 ? NULL : &profile->functions[path->site]};
    if (!map_get(places, key) &&
        !(ARRAY_PUSH(waits->sites, fresh) && map_put(places, key, waits->sites.count)))
        return false;
    struct call_site *site = &waits->sites.items[map_get(places, key) - 1];
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        double wait_s = (double)sums->wait_ns[kind] / 1e9;
        if (!sums->wait_ns[kind])
            continue;
        if (!site->wait_s[kind] &&
            !(site->wait_s[kind] = calloc(profile->ranks.count, sizeof(double))))
            return false;
        site->wait_s[kind][position] += wait_s;
        site->total_s[kind] += wait_s;
        site->all_s += wait_s;
        waits->total_s += wait_s;
    }
    site->tiny_messages =
        sums->tiny_messages > site->tiny_messages ? sums->tiny_messages : site->tiny_messages;
    site->tiny_s = fmax(site->tiny_s, (double)sums->tiny_ns / 1e9);
    site->pickled_bytes =
        sums->pickled_bytes > site->pickled_bytes ? sums->pickled_bytes : site->pickled_bytes;
    site->pickling_s =
        fmax(site->pickling_s, fmin((double)sums->pickled_bytes / PICKLED_BYTES_PER_S,
                                    profile->ranks.items[position].useful_s));
    return true;
}

static bool add_cause(struct waits *waits, const struct profile *profile, struct map *places,
                      int64_t index)
{
    const struct activity *all = waits->replay.paths.activities, *activity = &all[index];
    const struct path *path = &waits->replay.paths.list.items[index / 2];
    if (!activity->time_ns || !(path->in_scope || activity->blame_ns))
        return true;
    uint64_t key = (uint64_t)path->rank << 32 | (index & 1 ? UINT32_MAX : (uint32_t)path->function);
    struct cause fresh = {index & 1 ? NULL : &profile->functions[path->function], path->rank,
                          (int32_t)(index / 2)};
    if (!map_get(places, key) &&
        !(ARRAY_PUSH(waits->causes, fresh) && map_put(places, key, waits->causes.count)))
        return false;
    struct cause *cause = &waits->causes.items[map_get(places, key) - 1];
    if (activity->blame_ns > all[activity_of(cause->path, index & 1)].blame_ns)
        cause->path = (int32_t)(index / 2);
    cause->time_s += (double)activity->time_ns / 1e9;
    cause->wait_s += (double)activity->blame_ns / 1e9;
    cause->critical_s += (double)activity->critical_ns / 1e9;
    waits->critical_s += (double)activity->critical_ns / 1e9;
    return true;
}

static int longest_first(const void *left, const void *right)
{
    const struct call_site *a = left, *b = right;
    return (a->all_s < b->all_s) - (a->all_s > b->all_s);
}

static int most_blamed_first(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;
    return a->wait_s != b->wait_s ? (a->wait_s < b->wait_s) - (a->wait_s > b->wait_s)
                                  : (a->path > b->path) - (a->path < b->path);
}

static void split_efficiency(struct waits *waits, const struct profile *profile)
{
    const struct replay *replay = &waits->replay;
    bool whole = !replay->has_gaps && !replay->matching.unmatched_messages &&
                 !replay->matching.unmatched_collectives && !profile->region &&
                 (int64_t)profile->ranks.count == profile->facts.ranks && profile->slowest &&
                 replay->ideal_ns;
    waits->ideal_s = whole ? fmin(fmax((double)replay->ideal_ns / 1e9, profile->slowest->useful_s),
                                  profile->facts.runtime_s)
                           : NAN;
    waits->serialisation = whole ? profile->slowest->useful_s / waits->ideal_s : NAN;
    waits->transfer = waits->ideal_s / profile->facts.runtime_s;
}

bool waits_compute(struct waits *waits, const struct profile *profile,
                   const struct replay_observer *observer)
{
    const struct replay *replay = &waits->replay;
    if (!replay_run(&waits->replay, profile, observer))
        return false;
    struct map positions = {0}, sites = {0}, causes = {0};
    bool well = true;
    for (size_t i = 0; i < profile->ranks.count && well; i++)
        well = map_put(&positions, (uint64_t)profile->ranks.items[i].rank, i + 1);
    for (size_t i = 0; i < replay->sums.count && well; i++) {
        uint64_t position = map_get(
            &positions, (uint64_t)replay->paths.list.items[replay->sums.items[i].path].rank);
        well = !position || add_site(waits, profile, &sites, &replay->sums.items[i], position - 1);
    }
    for (int64_t i = 0; i < 2 * (int64_t)replay->paths.list.count && well; i++)
        well = add_cause(waits, profile, &causes, i);
    map_free(&positions);
    map_free(&sites);
    map_free(&causes);
    if (waits->sites.count)
        qsort(waits->sites.items, waits->sites.count, sizeof *waits->sites.items, longest_first);
    if (waits->causes.count)
        qsort(waits->causes.items, waits->causes.count, sizeof *waits->causes.items,
              most_blamed_first);
    split_efficiency(waits, profile);
    waits->analysed = well;
    return well || trace_out_of_memory(profile->trace);
}

void waits_free(struct waits *waits)
{
    for (size_t i = 0; i < waits->sites.count; i++)
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
            free(waits->sites.items[i].wait_s[kind]);
    free(waits->sites.items);
    free(waits->causes.items);
    replay_free(&waits->replay);
}
