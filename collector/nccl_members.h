/*
 * This module finds which rank of the job each member of NCCL's communicators is, so that the trace
 * can give peers as ranks of the job.
 */
#pragma once

#include "collector/rank.h"
#include "common/process_group.h"

/*
 * Fills `members`, which must last as long as the ranks are read, and gives it to their processes.
 * This is collective. Returns false when out of memory.
 */
bool nccl_members_find(struct rank *ranks, size_t count, const struct process_group *group,
                       struct map *members);
