/*
 * This module ends a run. It merges the spools into a trace, says where the trace went, and removes
 * the spools.
 */
#pragma once

#include "common/process_group.h"

/*
 * All ranks call this together, at the job's end. Without `parallel` on every rank, the serial
 * collector writes.
 */
void finalize_together(const struct process_group *world, collect_function *parallel);
/*
 * Takes the place of finalize_together when the ranks must not exchange messages. `why` is NULL if
 * the user chose to collect later.
 */
void finalize_apart(const char *why);
/* Ends a process that never joined a job, or that exits without finishing its job. */
void finalize_at_exit(const char *why, bool failed);
/* Ends the recording before an exec, unless the next program will take the spool over. */
void finalize_at_exec(bool next_records);
/*
 * Keeps the run, and says how to get its trace. It serves a rank that must not wait for the others.
 */
void finalize_leave(const char *why);
