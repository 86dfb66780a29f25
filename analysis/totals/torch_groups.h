/*
 * This module finds the process groups of torch.distributed, and collectives on which their members
 * disagree.
 */
#pragma once

#include "analysis/totals/profile.h"

struct torch_group {
    char name[64];
    int64_t collectives;    /* the most that a member has entered */
    ARRAY(int64_t) members; /* the members that are chosen ranks */
};

/* An entry is one rank's part in a collective. */
struct collective_entry {
    int64_t rank;
    int64_t bytes; /* -1 where members may differ */
    const struct function_profile *call;
};

struct mismatch {
    char group[64];
    int64_t sequence; /* from 1; 0 if there is no mismatch */
    struct collective_entry sides[2];
};

struct torch_groups {
    ARRAY(struct torch_group) list;
    struct mismatch mismatch; /* the earliest, among the collectives that ranks were last in */
};

/*
 * The result is empty in a job of MPI alone. On failure the trace says why. Free `groups` either
 * way.
 */
bool torch_groups_find(struct torch_groups *groups, const struct profile *profile);
void torch_groups_free(struct torch_groups *groups);
