/*
 * This module reads the chunks of a state file's copy into the tables of its process. The copy may
 * hold any bytes, so each type of chunk has a reader that checks it.
 */
#pragma once

#include "collector/process.h"

/*
 * Reads all chunks. A chunk that makes no sense is left out, and marks the process as damaged.
 * `track_by_number` gets each track's index + 1, and the caller frees it. Returns false when out of
 * memory.
 */
bool spool_chunks_read(struct process *process, struct map *track_by_number);
