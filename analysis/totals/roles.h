/* This module finds how the ranks fall into groups: by what they run, and by node. */
#pragma once

#include "analysis/totals/verdict.h"

enum { MOST_ROLES = 8 };

/*
 * A role is a group of ranks that spend most of the run within a function which no other ranks
 * call.
 */
struct role {
    const struct function_profile *function;
    char *ranks; /* as a list */
    int64_t count;
    double load_balance;
};

struct roles {
    size_t count; /* 0 if the ranks have no different roles */
    struct role roles[MOST_ROLES];
    int8_t *by_rank;

    int64_t nodes;
    const char *slowest_node;
    /* These two add up to the most useful time of any rank, less the mean. */
    double between_nodes_s;
    double within_nodes_s;
};

/* With roles, the verdict becomes that of the slowest rank's own group. Free `roles` either way. */
bool roles_find(struct roles *roles, const struct profile *profile, const char *region,
                struct verdict *verdict);
void roles_free(struct roles *roles);
