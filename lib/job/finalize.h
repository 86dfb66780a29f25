/* The end of a run: merges the spools into a trace, says where it went, and removes them. */
#pragma once

#include "common/process_group.h"

/* Collective, at the job's end. Without `parallel` on every rank, the serial collector writes. */
void finalize_together(const struct process_group *world, collect_function *parallel);
/* Instead, when the ranks must not exchange messages. `why` is NULL if the user chose that. */
void finalize_apart(const char *why);
/* For a process that never joined a job, or exits without finishing it. */
void finalize_at_exit(const char *why, bool failed);
/* Before an exec: ends the recording, unless the next program will take the spool over. */
void finalize_at_exec(bool next_records);
/* For a rank that must not wait for the others: keeps the run, and says how to get its trace. */
void finalize_leave(const char *why);
