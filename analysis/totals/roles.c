#include "analysis/totals/roles.h"

#include "common/rank_list.h"

#include <math.h>

#define ROLE_SHARE 0.6

static bool compare_nodes(struct roles *roles, const struct profile *profile)
{
    struct node {
        const char *host;
        double sum_s;
        double ranks;
    } *nodes = calloc(profile->ranks.count + 1, sizeof *nodes);
    struct map by_host = {0};
    bool well = nodes;
    for (const struct rank_profile *rank = profile->ranks.items;
         rank < profile->ranks.items + profile->ranks.count && well; rank++) {
        uint64_t key = hash_text(0, rank->host);
        if (isnan(rank->useful_s))
            continue;
        if (!map_get(&by_host, key)) {
            roles->nodes++;
            well = map_put(&by_host, key, (uint64_t)roles->nodes);
        }
        if (!well)
            continue;
        struct node *node = &nodes[map_get(&by_host, key) - 1];
        *node = (struct node){rank->host, node->sum_s + rank->useful_s, node->ranks + 1};
    }
    double slowest_s = NAN;
    for (int64_t i = 0; i < roles->nodes && well; i++) {
        if (!(nodes[i].sum_s / nodes[i].ranks <= slowest_s)) {
            slowest_s = nodes[i].sum_s / nodes[i].ranks;
            roles->slowest_node = nodes[i].host;
        }
    }
    roles->between_nodes_s = profile->slowest ? fabs(slowest_s - profile->useful_mean_s) : NAN;
    roles->within_nodes_s = profile->slowest ? fabs(profile->slowest->useful_s - slowest_s) : NAN;
    map_free(&by_host);
    free(nodes);
    return well || trace_out_of_memory(profile->trace);
}

static bool could_be_role(const struct profile *profile, const struct function_profile *function)
{
    return !(function->traits & TRAIT_INTERCEPTED) && function->kind != FUNCTION_C &&
           function->ranks_calling < profile->ranks_present &&
           function->widest_share >= ROLE_SHARE && !function->unnamed &&
           (function->kind != FUNCTION_NATIVE || !profile->facts.python[0]);
}

/*
 * Returns the rank's outermost function that could be a role, which is also the longest, or NULL.
 */
static const struct function_profile *role_of(const struct profile *profile,
                                              const struct rank_profile *rank, struct rows *totals)
{
    const struct function_profile *found = NULL;
    double longest_ns = ROLE_SHARE * rank->wall_s * 1e9;
    profile_read(profile, TABLE_TOTALS, rank->rank, totals);
    for (size_t i = 0; i < totals->count; i++) {
        const struct function_profile *function =
            &profile->functions[totals->numbers[TOTALS_function][i]];
        if (could_be_role(profile, function) &&
            (double)totals->numbers[TOTALS_inclusive_ns][i] > longest_ns) {
            longest_ns = (double)totals->numbers[TOTALS_inclusive_ns][i];
            found = function;
        }
    }
    return found;
}

static bool assign(struct roles *roles, const struct profile *profile)
{
    struct rows totals = {0};
    bool distinct = true;
    for (const struct rank_profile *rank = profile->ranks.items;
         rank < profile->ranks.items + profile->ranks.count && distinct; rank++) {
        if (rank->state == RANK_MISSING)
            continue;
        const struct function_profile *function = role_of(profile, rank, &totals);
        size_t r = 0;
        while (r < roles->count && roles->roles[r].function != function)
            r++;
        distinct = function && r < MOST_ROLES;
        if (!distinct)
            break;
        roles->count += r == roles->count;
        roles->roles[r].function = function;
        roles->roles[r].count++;
        roles->by_rank[rank->rank] = (int8_t)r;
    }
    rows_free(&totals);
    for (size_t r = 0; r < roles->count && roles->roles[r].function; r++)
        distinct &= roles->roles[r].count == roles->roles[r].function->ranks_calling;
    return distinct && roles->count > 1;
}

static bool rate_role(struct roles *roles, size_t r, const struct profile *profile,
                      const char *region, struct verdict *verdict)
{
    struct role *role = &roles->roles[r];
    size_t ranks = (size_t)profile->facts.ranks;
    size_t list_bytes = 12 * (size_t)role->count + 8;
    bool *members = calloc(ranks, sizeof *members);
    if (members)
        role->ranks = malloc(list_bytes);
    if (!members || !role->ranks) {
        free(members);
        return trace_out_of_memory(profile->trace);
    }
    for (size_t rank = 0; rank < ranks; rank++)
        members[rank] = roles->by_rank[rank] == (int8_t)r;
    rank_list_format(role->ranks, list_bytes, members, ranks);
    free(members);
    struct profile group;
    bool well =
        profile_compute(&group, profile->trace, (struct profile_scope){role->ranks, region}) &&
        flops_compute(&group);
    role->load_balance = group.facts.load_balance;
    bool has_slowest = well && role->count > 1 && profile->slowest &&
                       roles->by_rank[profile->slowest->rank] == (int8_t)r;
    if (has_slowest)
        well = verdict_find(verdict, &group);
    if (has_slowest && well) {
        verdict->function = verdict->function ? &profile->functions[verdict->function->id] : NULL;
        verdict->role = role->function;
    }
    profile_free(&group);
    return well;
}

bool roles_find(struct roles *roles, const struct profile *profile, const char *region,
                struct verdict *verdict)
{
    bool any = false;
    bool well = compare_nodes(roles, profile);
    for (size_t i = 0; i < profile->ranked.count; i++)
        any |= could_be_role(profile, profile->ranked.items[i]);
    if (!any || !well || trace_facts_are_merged(&profile->facts))
        return well;
    roles->by_rank = malloc((size_t)profile->facts.ranks);
    if (!roles->by_rank)
        return trace_out_of_memory(profile->trace);
    memset(roles->by_rank, -1, (size_t)profile->facts.ranks);
    if (!assign(roles, profile))
        roles->count = 0;
    for (size_t r = 0; r < roles->count && well; r++)
        well = rate_role(roles, r, profile, region, verdict);
    return well;
}

void roles_free(struct roles *roles)
{
    for (size_t r = 0; r < MOST_ROLES; r++)
        free(roles->roles[r].ranks);
    free(roles->by_rank);
}
