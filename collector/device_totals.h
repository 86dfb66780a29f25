/* Adds to the call trees what only the timelines of a thread and its devices together can tell. */
#pragma once

#include "collector/rank.h"
#include "common/process_group.h"

/*
 * Collective. `nccl_members` is filled, and must last as long as the ranks' timelines are read.
 * False when out of memory, or if a spool cannot be read.
 */
bool device_totals_add(struct rank *ranks, size_t count, const struct process_group *group,
                       struct map *nccl_members);
