/*
 * The pools of a run: their tasks, each joined with its submission, and how well their workers were
 * used. A pool that spans ranks is read from all ranks, and any other from the rank sample.
 */
#pragma once

#include "analysis/lines/user_lines.h"
#include "analysis/workers/tasks.h"
#include "analysis/workers/teams.h"

/* Adds the pools' teams too. On failure the trace says why. Free it either way. */
bool pools_find(struct pools *pools, struct teams *teams, struct user_lines *lines);
void pools_free(struct pools *pools);

/* Takes a pool: the time in which its parent worked, between its first task and its last. */
sample_weight pools_parent_at_work;
