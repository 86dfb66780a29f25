/*
 * This module finds the pools of a run. It joins each task with its submission, and measures how
 * well the workers were used. A pool that spans ranks is read from all ranks, and any other from
 * the rank sample.
 */
#pragma once

#include "analysis/lines/user_lines.h"
#include "analysis/workers/tasks.h"
#include "analysis/workers/teams.h"

/* This adds the pools' teams too. On failure the trace says why. Free `pools` either way. */
bool pools_find(struct pools *pools, struct teams *teams, struct user_lines *lines);
void pools_free(struct pools *pools);

/*
 * The context is a pool. This selects the time in which its parent worked, between its first task
 * and its last.
 */
sample_weight pools_parent_at_work;
