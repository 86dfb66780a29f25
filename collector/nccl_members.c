#include "collector/nccl_members.h"

#include <sys/param.h>

enum { MOST_MEMBERSHIPS = 1 << 20 };

/* Returns the number of memberships. Unless `pairs` is NULL, it gets a key and a rank for each. */
static int64_t list_memberships(const struct rank *ranks, size_t count, int64_t *pairs)
{
    int64_t listed = 0;
    for (const struct rank *rank = ranks; rank < ranks + count; rank++) {
        if (!rank->processes.count)
            continue;
        const struct process *process = &rank->processes.items[0];
        for (size_t i = 0; i < process->communicators.count; i++) {
            const struct spool_communicator *row = process->communicators.items[i];
            if (!text_starts_with(process_text(process, row->name), NCCL_COMMUNICATOR_PREFIX))
                continue;
            if (pairs) {
                pairs[2 * listed] = (int64_t)hash_add(row->id, (uint64_t)row->rank);
                pairs[2 * listed + 1] = MAX(process->header->rank, 0);
            }
            listed++;
        }
    }
    return listed;
}

/* NCCL tells a rank only its own place in a communicator. */
static bool share_memberships(const struct rank *ranks, size_t count,
                              const struct process_group *group, struct map *members)
{
    int64_t all = list_memberships(ranks, count, NULL);
    int64_t before = all;
    group->reduce(group, REDUCE_SUM, &all, 1);
    if (!all || all > MOST_MEMBERSHIPS)
        return true;
    group->reduce(group, REDUCE_SUM_BEFORE, &before, 1);
    int64_t *pairs = calloc((size_t)all, 2 * sizeof *pairs);
    bool well = process_group_agree(group, pairs, &(struct failure){""}) && pairs;
    if (well) {
        list_memberships(ranks, count, pairs + 2 * before);
        group->reduce(group, REDUCE_SUM, pairs, (int)(2 * all));
    }
    for (int64_t i = 0; i < all && well; i++)
        well = map_put(members, (uint64_t)pairs[2 * i], (uint64_t)pairs[2 * i + 1] + 1);
    free(pairs);
    return well;
}

bool nccl_members_find(struct rank *ranks, size_t count, const struct process_group *group,
                       struct map *members)
{
    for (struct rank *rank = ranks; rank < ranks + count; rank++)
        FOR_EACH (process, rank->processes)
            process->nccl_members = members;
    return share_memberships(ranks, count, group, members);
}
