#include "lib/job/clock_alignment.h"

#include "lib/job/clock_anchors.h"
#include "lib/process/clock.h"

enum { EXCHANGES = 16 };

static void serve_time(const struct process_group *group, const struct clock_map *map, int child)
{
    for (int i = 0; i < EXCHANGES; i++) {
        int64_t answer[2];
        group->shift(group, group->rank - child, NULL, 0, answer, 0);
        answer[0] = clock_map_apply(map, clock_ticks());
        answer[1] = map->error_ns;
        group->shift(group, child - group->rank, answer, sizeof answer, NULL, 0);
    }
}

/* The quickest exchange bounds the error best: the answer was read somewhere within it. */
static void ask_time(const struct process_group *group, struct clock_map *map, int parent)
{
    int64_t quickest_ticks = INT64_MAX;
    for (int i = 0; i < EXCHANGES; i++) {
        int64_t answer[2] = {0};
        int64_t asked_ticks = clock_ticks();
        group->shift(group, parent - group->rank, answer, 0, NULL, 0);
        group->shift(group, group->rank - parent, NULL, 0, answer, sizeof answer);
        int64_t ticks = clock_ticks() - asked_ticks;
        if (ticks < quickest_ticks) {
            quickest_ticks = ticks;
            map->ticks = asked_ticks + ticks / 2;
            map->ns = answer[0];
            map->error_ns = answer[1] + (int64_t)((double)ticks / 2 * map->ns_per_tick);
        }
    }
}

/* The ranks form a binomial tree, so the number that know rank 0's time doubles in each round. */
static void align_leaders(const struct process_group *leaders, struct clock_map *map)
{
    struct clock_map own = *map;
    for (int have = 1; have < leaders->size; have *= 2) {
        if (leaders->rank < have && leaders->rank + have < leaders->size)
            serve_time(leaders, map, leaders->rank + have);
        else if (leaders->rank >= have && leaders->rank < 2 * have)
            ask_time(leaders, map, leaders->rank - have);
    }
    struct {
        struct clock_anchors anchors;
        int64_t system_zero_ns;
    } reference = {clock_anchors_on(map), own.offset_ns};
    leaders->broadcast(leaders, &reference, sizeof reference, 0);
    map->offset_ns =
        reference.system_zero_ns + map->ns - (own.offset_ns + clock_map_apply(&own, map->ticks));
    if (leaders->rank)
        clock_anchors_correct(map, &reference.anchors);
}

void clock_alignment_run(const struct process_group *world)
{
    struct clock_pair first = spool ? spool->first : clock_read_pair();
    struct clock_pair last = clock_read_pair();
    /* Until it is aligned, `offset_ns` holds the system clock's reading at the map's zero. */
    struct clock_map map = {.ticks = first.ticks,
                            .ns = 0,
                            .ns_per_tick = clock_pairs_ns_per_tick(first, last),
                            .offset_ns = first.ns,
                            .drift_ppb = 0,
                            .error_ns = 0};
    if (!(map.ns_per_tick > 0))
        map.ns_per_tick = 1;

    /* Ranks that read the same counter take one map, which is exact where a measurement is not. */
    int64_t domain = (int64_t)(clock_domain() >> 1);
    int64_t extremes[2] = {domain, -domain};
    world->reduce(world, REDUCE_MAX, extremes, 2);
    if (extremes[0] == -extremes[1]) {
        map.offset_ns = 0;
        world->broadcast(world, &map, sizeof map, 0);
    } else {
        struct process_group sharing = world->split(world, true, (int)(domain % INT_MAX));
        struct process_group leaders = world->split(world, false, sharing.rank != 0);
        if (sharing.rank == 0)
            align_leaders(&leaders, &map);
        sharing.broadcast(&sharing, &map, sizeof map, 0);
        world->free(&leaders);
        world->free(&sharing);
    }
    if (spool)
        spool->aligned = map;
}
