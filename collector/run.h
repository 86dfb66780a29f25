/* This module puts the ranks of one run together from whatever spools are at hand. */
#pragma once

#include "collector/rank.h"

struct run {
    struct spool_inputs inputs;
    struct spill spill;
    struct rank *ranks;
    size_t rank_count;
    const struct spool_header *first; /* of the lowest rank that is there */
};

/*
 * `folder` is a spool or a checkpoint, or holds one. With an `owner_pid`, that process and its
 * children are the whole run. Ranks that cannot be read are missing, and `inputs.first_refusal`
 * says why.
 */
bool run_load(struct run *run, const char *folder, int owner_pid, struct failure *failure);
void run_free(struct run *run);

/*
 * Raises a command's limit on descriptors. A running job's files stay open while they are read,
 * since the job may replace them.
 */
void run_allow_all_descriptors(void);
