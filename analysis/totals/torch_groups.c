#include "analysis/totals/torch_groups.h"

#include "common/map.h"

static bool add_member(struct torch_groups *groups, struct map *places, const struct rows *rows,
                       size_t i, int64_t rank)
{
    uint64_t id = trace_communicator_id(rows, i, rank);
    if (!id)
        return true;
    if (!map_get(places, id) && !(ARRAY_PUSH(groups->list, (struct torch_group){0}) &&
                                  map_put(places, id, groups->list.count)))
        return false;
    struct torch_group *group = &groups->list.items[map_get(places, id) - 1];
    TEXT_SET(group->name, "%s", rows_text(rows, COMMUNICATORS_name, i));
    if (rows->numbers[COMMUNICATORS_collectives][i] > group->collectives)
        group->collectives = rows->numbers[COMMUNICATORS_collectives][i];
    return ARRAY_PUSH(group->members, rank);
}

/* `entries` holds the first rank that was seen in each collective. */
static bool compare_collective(struct mismatch *mismatch, struct map *entries,
                               const struct profile *profile, const struct rows *rows, int64_t rank)
{
    int64_t *const *facts = profile->rank_rows.numbers;
    int64_t sequence = facts[RANKS_collective_sequence][rank];
    uint64_t row = (uint64_t)facts[RANKS_collective_communicator][rank];
    uint64_t function = (uint64_t)facts[RANKS_collective_function][rank];
    uint64_t id = 0;
    if (row < rows->count)
        id = trace_communicator_id(rows, row, rank);
    if (!id || sequence <= 0 || function >= profile->function_rows.count)
        return true;
    struct collective_entry own = {rank, facts[RANKS_collective_bytes][rank],
                                   &profile->functions[function]};
    struct collective_entry *first =
        map_find_or_make(entries, hash_add(id, (uint64_t)sequence), sizeof own);
    if (first && !first->call)
        *first = own;
    if (first && (first->call != own.call || first->bytes != own.bytes) &&
        (!mismatch->sequence || sequence < mismatch->sequence)) {
        *mismatch = (struct mismatch){"", sequence, {*first, own}};
        TEXT_SET(mismatch->group, "%s", rows_text(rows, COMMUNICATORS_name, row));
    }
    return first;
}

bool torch_groups_find(struct torch_groups *groups, const struct profile *profile)
{
    *groups = (struct torch_groups){0};
    struct map places = {0};
    struct map entries = {0};
    struct rows rows = {0};
    bool well = true;
    for (size_t r = 0; r < profile->ranks.count && well && profile->uses_torch; r++) {
        int64_t rank = profile->ranks.items[r].rank;
        well = trace_read_rank(profile->trace, TABLE_COMMUNICATORS, rank, &rows);
        if (!well)
            break;
        for (size_t i = 0; i < rows.count && well; i++)
            well = add_member(groups, &places, &rows, i, rank);
        well = (well && compare_collective(&groups->mismatch, &entries, profile, &rows, rank)) ||
               trace_out_of_memory(profile->trace);
    }
    rows_free(&rows);
    map_free(&places);
    map_free_with_blocks(&entries);
    return well;
}

void torch_groups_free(struct torch_groups *groups)
{
    FOR_EACH (group, groups->list)
        free(group->members.items);
    free(groups->list.items);
}
