/*
 * This module tells the other parts what they need to know about episodes. A process that records
 * in episodes is recorded for one stretch after another, as a notebook's kernel is for each
 * profiled cell. Every episode has a spool of its own. Between two episodes, the recorder has
 * stopped. lib/job/episode_job.h begins and ends them.
 */
#pragma once

#include "common/compiler.h"

#include <stdbool.h>

/* Whether this process, or the one that it was forked from, records in episodes. */
extern HIDDEN bool episode_is_used;

/* Notes the list of cells (common/cell_list.h), which is kept until the episode ends. */
void episode_find_file(void);
/*
 * Whether the list of cells has gone. A child that outlives its episode then has nothing to record
 * for.
 */
bool episode_has_ended(void);
