/* This module finds each track's blocks of timeline records in a process's events file. */
#pragma once

#include "collector/process.h"

/*
 * Lists the blocks of each track, whose index + 1 is in `track_by_number`. Call it after the state
 * has been copied, so that any buffer that has been reused since is found here instead. Returns
 * false when out of memory.
 */
bool track_blocks_find(struct process *process, const struct map *track_by_number);

/* Drops the track's buffer if a block before it is missing, and counts the events as dropped. */
void track_blocks_drop_after_gap(struct process *process, struct process_track *track);
